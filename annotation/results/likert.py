from typing import Any

from annotation.analysis.results import study_results
from annotation.models import Study


def likert_results(study: Study) -> dict[str, Any]:
    """Each system's mean, interval and distribution on each criterion, every pair's test, and the raters' agreement."""
    return study_results(study)
