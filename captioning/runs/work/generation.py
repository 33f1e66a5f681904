"""Caption a split with a pretrained model. Captions are kept as they come, so a job resumes."""

import re

from django.urls import reverse

from captioning.runs import kinds
from captioning.runs.models import Draft
from captioning.runs.work.features import open_pictures
from captioning.runs.work.rows import find_row
from evaluation.graphs.lookup import select_images
from webapp.datasets.database import lock_dataset
from webapp.datasets.formats.values import count
from webapp.datasets.imports import save_outputs
from webapp.datasets.imports.report import check_text
from webapp.datasets.models import Dataset
from webapp.jobs.kinds import Message, Run, job_kind

CPU_BATCH, GPU_BATCH = 1, 16


@job_kind(kinds.GENERATE, "gpu")
def generate_captions(job: Run) -> Message:
    dataset, options, drafts = find_row(job, Dataset, "dataset"), job.settings["options"], job.job.drafts
    job.progress(0, note="Loading the model")
    from captioning.networks.hardware import explain_lack_of_memory
    from captioning.pretrained import PretrainedCaptioner

    images = select_images(dataset, job.settings["split"]).order_by("pk")
    pictured = images.exclude(picture="")
    wanted, total = list(pictured.exclude(pk__in=drafts.values("image"))), pictured.count()
    with explain_lack_of_memory("Choose a smaller model or beam."):
        captioner = PretrainedCaptioner(revision=drafts.values_list("revision", flat=True).first(), **options)
        size, revision = CPU_BATCH if captioner.device.type == "cpu" else GPU_BATCH, captioner.files.revision
        for start in range(0, len(wanted), size):
            done, batch = total - len(wanted) + start, wanted[start : start + size]
            job.progress(done, total, f"{done:,} of {count(total, 'picture')}")
            written = captioner.caption(open_pictures([image.picture for image in batch]))
            with job.transaction():
                Draft.objects.bulk_create(
                    Draft(job=job.job, image=image, revision=revision, text=_keep_storable(text), is_cut=is_cut)
                    for image, (text, is_cut) in zip(batch, written, strict=True)
                )

    notes = []
    if cut := drafts.filter(is_cut=True).count():
        notes.append(f"{count(cut, 'caption')} stopped at the limit of {options['max_tokens']:,} tokens.")
    if bare := images.count() - total:
        notes.append(f"Left out {count(bare, 'image')} without a picture.")
    prompt = f", prompted “{captioner.prompt}”" if captioner.prompt else ""
    description = " ".join([f"{captioner.files.name}@{revision[:8]}, beam {options['beam']}{prompt}.", *notes])
    with lock_dataset(dataset.name), job.transaction():
        captions = dict(drafts.values_list("image_id", "text"))
        report = save_outputs(dataset, job.settings["name"], captions, description=description, user=job.job.user)
        drafts.all().delete()
    return {"summary": report.summary, "notes": notes, "url": reverse("datasets:systems", args=[dataset.pk])}


def _keep_storable(text: str) -> str:
    """A byte-level tokenizer can write control characters, which no export can hold."""
    return check_text(re.sub(r"[\x00-\x08\x0e-\x1f\ufffe\uffff]", "\ufffd", text), "caption")
