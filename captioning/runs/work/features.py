"""Extract and import features. What has been saved is never extracted again, so a job resumes."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from django.core.files.storage import default_storage
from django.urls import reverse
from PIL import Image as Picture

from captioning.runs import kinds
from captioning.runs.work.rows import find_row
from webapp.datasets.formats.values import count
from webapp.datasets.models import Dataset
from webapp.datasets.uploads import open_uploads
from webapp.errors import UserError
from webapp.features.actions import SHARD_BYTES, record_features, storing_shard, without_features
from webapp.features.imports import import_features
from webapp.features.models import FeatureSet
from webapp.jobs.kinds import Message, Run, job_kind

CPU_BATCH, GPU_BATCH = 16, 256
SAVE_SECONDS = 120


@job_kind(kinds.EXTRACT, "gpu", admin_only=True)
def extract_features(job: Run) -> Message:
    feature_set = find_row(job, FeatureSet, "feature_set")
    job.progress(0, note="Loading the encoder")
    from captioning.encoder import GridEncoder

    assert feature_set.encoder
    encoder = GridEncoder(**feature_set.encoder)
    with job.transaction():
        # Every later picture is encoded by the same version of the model.
        pinned = feature_set.encoder | {"revision": encoder.files.revision}
        FeatureSet.objects.filter(pk=feature_set.pk).update(encoder=pinned)
    images = feature_set.dataset.images.exclude(picture="").order_by("pk")
    if job.settings["splits"]:
        images = images.filter(split__in=job.settings["splits"])
    wanted = list(without_features(feature_set, images).values_list("pk", "picture"))

    size = CPU_BATCH if encoder.device.type == "cpu" else GPU_BATCH
    saved, saved_at, features = 0, time.monotonic(), []
    for start in range(0, len(wanted), size):
        job.progress(start, len(wanted), f"{start:,} of {count(len(wanted), 'picture')}")
        features += list(encoder.encode(open_pictures([name for _, name in wanted[start : start + size]])))
        done = saved + len(features)
        is_full = len(features) * features[0].nbytes >= SHARD_BYTES
        if done == len(wanted) or is_full or time.monotonic() - saved_at > SAVE_SECONDS:
            with storing_shard(wanted[saved:done], features) as placed, job.transaction():
                record_features(feature_set, features[0].shape[1], placed)
            saved, saved_at, features = done, time.monotonic(), []
    summary = f"Extracted features from {count(len(wanted), 'picture')}." if wanted else "No picture lacked features."
    return {"summary": summary, "notes": [], "url": reverse("runs:features", args=[feature_set.dataset_id])}


@job_kind(kinds.IMPORT_FEATURES, admin_only=True)
def run_features_import(job: Run) -> Message:
    dataset = find_row(job, Dataset, "dataset")
    with open_uploads(job.settings.get("uploads", [])) as uploads:
        paths = [Path(path) for path in job.settings.get("paths", uploads)]
        report = import_features(
            dataset, job.settings["name"], paths, lambda note, done: job.progress(done, 1, note), job.transaction
        )
    return {"summary": report.summary, "notes": report.notes, "url": reverse("runs:features", args=[dataset.pk])}


def open_pictures(names: Sequence[str]) -> list[Picture.Image]:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(_open_picture, names))


def _open_picture(name: str) -> Picture.Image:
    try:
        with default_storage.open(name) as file:
            return Picture.open(file).convert("RGB")
    except OSError as error:
        raise UserError(f"The stored picture {name} cannot be read: {error}. Import it again.") from error
