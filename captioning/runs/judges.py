"""A dataset's retrievers for R@K, and the features that they see."""

from typing import Any

from captioning.runs import kinds
from evaluation.graphs.actions import active_jobs
from webapp.datasets.models import Dataset
from webapp.features.models import FeatureSet
from webapp.jobs.models import Job
from webapp.trained.models import TrainedModel


def list_models(dataset: Dataset) -> dict[str, TrainedModel]:
    kept = dataset.retrievers.filter(kind=TrainedModel.Kind.RETRIEVER).select_related("feature_set")
    return {model.name: model for model in kept.order_by("pk")}


def list_training(dataset: Dataset) -> dict[str, Job]:
    jobs = active_jobs(kinds.TRAIN_RETRIEVER).filter(
        settings__dataset=dataset.pk, settings__model_kind=TrainedModel.Kind.RETRIEVER
    )
    return {job.settings["name"]: job for job in jobs}


def list_trained(dataset: Dataset) -> dict[str, tuple[FeatureSet, dict[str, Any]]]:
    """The features and options of those that exist or are being trained, by name, oldest first."""
    # The jobs are read first, so that one which ends meanwhile is not missed.
    jobs, sets = list_training(dataset), dataset.feature_sets.in_bulk()
    found = [(name, model.feature_set_id, model.settings) for name, model in list_models(dataset).items()]
    found += [(name, job.settings["feature_set"], job.settings["options"]) for name, job in jobs.items()]
    return {name: (sets[pk], options) for name, pk, options in found if pk in sets}


def list_features(dataset: Dataset, for_judge: bool = False) -> list[FeatureSet]:
    """Newest first. For a captioner, those that only a judge has used come last, to keep the judge independent."""
    sets = list(dataset.feature_sets.filter(width__gt=0))
    if for_judge:
        return sets
    judged = {feature_set.pk for feature_set, _ in list_trained(dataset).values()}
    reserved = judged.difference(dataset.runs.values_list("feature_set", flat=True))
    return sorted(sets, key=lambda each: each.pk in reserved)
