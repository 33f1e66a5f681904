from typing import Any

import numpy as np

from annotation.models import Study
from annotation.sql import query
from annotation.statistics.agreement import alpha


def likert_results(study: Study) -> dict[str, Any]:
    """Each system's mean, n and distribution on each criterion, and the raters' agreement."""
    names = [criterion["name"] for criterion in study.criteria]
    points = len(study.criteria[0]["points"])
    # One binary string is many times quicker to fetch than a row an answer.
    columns = " || ".join(f'int8send("values"[{n + 1}])' for n in range(len(names)))
    answers = _integers(
        f"""SELECT string_agg(int8send(item_id) || {columns}, '') FROM annotation_answer
        WHERE study_id = %(study)s AND status = 'counted'""",
        study,
    ).reshape(-1, 1 + len(names))
    credits = _integers(
        """SELECT string_agg(int8send(id) || int8send(contender), '')
        FROM annotation_item, unnest(mix) contender WHERE study_id = %(study)s""",
        study,
    ).reshape(-1, 2)

    items, item_of_answer = np.unique(answers[:, 0], return_inverse=True)
    counts = np.zeros((len(items), len(names), points), dtype=np.int64)
    np.add.at(counts, (item_of_answer[:, None], np.arange(len(names)), answers[:, 1:] - 1), 1)

    systems = []
    for contender in study.contenders.all():
        totals = counts[np.isin(items, credits[credits[:, 1] == contender.pk, 0])].sum(axis=0)
        systems.append({"name": contender.name, "criteria": dict(zip(names, map(_summary, totals), strict=True))})
    return {
        "systems": systems,
        # By item, so that an answer which is credited to several systems counts once.
        "alpha": {name: alpha(counts[:, n], "ordinal") for n, name in enumerate(names)},
    }


def _integers(sql: str, study: Study) -> np.ndarray:
    return np.frombuffer(query(sql, study=study.pk)[0][0] or b"", dtype=">i8").astype(np.int64)


def _summary(distribution: np.ndarray) -> dict[str, Any]:
    n = int(distribution.sum())
    mean = float(distribution @ np.arange(1, len(distribution) + 1) / n) if n else None
    return {"mean": mean, "n": n, "distribution": distribution.tolist()}
