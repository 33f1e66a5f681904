import pytest

from captioning.experiments import judges
from tests.captioning.runs.conftest import admin, boss, dataset, encoder, finish, nli_model  # noqa: F401
from webapp.jobs import foreground, kinds, supervisor


@pytest.fixture(autouse=True)
def _no_downloads(monkeypatch, encoder, tmp_path):  # noqa: F811
    (tmp_path / "other").symlink_to(encoder)
    monkeypatch.setattr(judges, "JUDGE_ENCODER", str(tmp_path / "other"))


@pytest.fixture
def in_process(monkeypatch):
    """Commands run their steps in this process, and so need not import torch for each. It lists those steps."""
    ran = []

    def supervise(job, show):
        ran.append(job)
        kinds.execute(job, lambda message: supervisor.apply(job, message))
        supervisor.finish(job)

    monkeypatch.setattr(foreground, "supervise", supervise)
    return ran
