"""Fills a benchmark's database with simulated work, by the quickest route. Runs inside the app, and is never timed."""

from annotation.models import Study
from annotation.raters import enrol
from tests.factories import make_dataset, make_system
from webapp.sql import query


def dataset(images: int, systems: int, references: int = 0) -> int:
    made = make_dataset(f"simulated {images}", images, references)
    for n in range(systems):
        make_system(made, f"system-{n}", lambda key, n=n: f"a man in a red shirt rides horse {n} along beach {key}")
    query("ANALYZE")  # as an import does
    return made.pk


def rate(study_id: int, answers: int) -> None:
    """Fill this many of the study's first free slots with random scores."""
    study = Study.objects.get(pk=study_id)
    query(
        """WITH chosen AS (
            SELECT id, item_id, (%(raters)s::bigint[])[row_number() OVER (PARTITION BY item_id)] AS rater_id
            FROM annotation_slot WHERE study_id = %(study)s AND rater_id IS NULL ORDER BY id LIMIT %(n)s
        ), new AS (
            INSERT INTO annotation_answer (study_id, item_id, rater_id, key, "values", points, text, flag, flipped,
                status, milliseconds, created_at)
            SELECT %(study)s, item_id, rater_id, gen_random_uuid(),
                ARRAY(SELECT 1 + floor(5 * random()) + 0 * id FROM generate_series(1, %(criteria)s)), 5, '', '', false,
                'counted', 2000 + 9000 * random(), now() - 1000 * random() * interval '1 minute'
            FROM chosen RETURNING id, item_id, rater_id
        )
        UPDATE annotation_slot s SET rater_id = new.rater_id, answer_id = new.id
        FROM chosen JOIN new USING (item_id, rater_id) WHERE s.id = chosen.id""",
        raters=[enrol(study, None).pk for _ in range(study.raters_per_item)],
        study=study_id,
        n=answers,
        criteria=len(study.criteria),
    )
    query("VACUUM ANALYZE")  # as autovacuum would have, had the answers come one by one
