from tests.captioning.runs.conftest import admin, boss, dataset, encoder, finish, nli_model  # noqa: F401
