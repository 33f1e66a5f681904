from statistics import median
from typing import Any

from django.db.models import Count, Max, Min, Q

from annotation.models import Answer, Exclusion, Probe, Rater, Study
from annotation.names import name_hider


def facts(study: Study) -> dict[str, Any]:
    """What really happened in a study, for a methods section. It names raters only by pseudonym."""
    counted = study.answers.filter(status=Answer.Status.COUNTED)
    times = list(counted.values_list("milliseconds", flat=True))
    exclusions = Exclusion.objects.filter(rater__study=study).select_related("rater").order_by("pk")
    hide_names = name_hider(study.raters.all())
    probes = (
        Probe.objects.filter(rater__study=study, values__isnull=False)
        .order_by()
        .values_list("purpose")
        .annotate(total=Count("pk"), right=Count("pk", filter=Q(passed=True)))
    )
    return {
        "raters": {
            "joined": study.raters.count(),
            "counted": counted.values("rater").distinct().count(),
            "consented": study.raters.filter(consented=True).count(),
            "unqualified": study.raters.filter(standing=Rater.Standing.UNQUALIFIED).count(),
            "excluded": study.raters.filter(excluded=True).count(),
        },
        "exclusions": [
            {"rater": e.rater.pseudonym, "excluded": e.excluded, "reason": hide_names(e.reason), "at": e.made_at}
            for e in exclusions
        ],
        "answers": dict(study.answers.values_list("status").annotate(Count("pk"))),
        # By purpose: practice, qualification, instructed, wrong image, repeat.
        "probes": {purpose: {"answered": total, "passed": right} for purpose, total, right in probes},
        "examples": dict(study.examples.order_by().values_list("purpose").annotate(Count("pk"))),
        "settings": {name: getattr(study, name) for name in [*Study.QUALITY, "quota", "most_raters"]},
        "crowd": bool(study.id_parameter),
        "median_seconds": median(times) / 1000 if times else None,
        **counted.aggregate(first_answer=Min("created_at"), last_answer=Max("created_at")),
    }
