from typing import Any

from annotation.analysis.results import study_results
from annotation.models import Study


def preference_results(study: Study) -> dict[str, Any]:
    """Wins, ties and losses, Bradley-Terry strengths, every pair's test, position bias and agreement."""
    return study_results(study)
