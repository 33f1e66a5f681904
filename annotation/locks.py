"""Locks are always taken in this order: study, rater, item, its second-stage items, slots."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.http import Http404

from annotation.models import Rater, Study
from annotation.sql import query

# Raters share the study's lock and a researcher's change takes it alone, so no answer straddles a change.
_STUDY = "hashtextextended('study ' || %(study)s, 0)"


@contextmanager
def changing(study: Study) -> Iterator[None]:
    """A transaction in which nobody else acts on the study, which is read afresh."""
    with transaction.atomic():
        query(f"SELECT pg_advisory_xact_lock({_STUDY})", study=study.pk)
        study.refresh_from_db()
        yield


@contextmanager
def turn(study_id: int, user_id: int) -> Iterator[Rater]:
    """A transaction for one request of a rater's. Without it, a double click would reserve twice."""
    with transaction.atomic():
        query(f"SELECT pg_advisory_xact_lock_shared({_STUDY})", study=study_id)
        raters = Rater.objects.select_related("study").select_for_update(of=["self"], no_key=True)
        try:
            rater = raters.get(study=study_id, user=user_id)
        except Rater.DoesNotExist:
            raise Http404 from None
        yield rater
        query(
            """UPDATE annotation_rater SET seen_at = now(), finished_at = %(finished_at)s, standing = %(standing)s,
                answered = %(answered)s, screens = %(screens)s, block = %(block)s, last_image = %(last_image)s,
                tally = %(tally)s
            WHERE id = %(id)s""",
            **vars(rater) | {"tally": json.dumps(rater.tally)},
        )
