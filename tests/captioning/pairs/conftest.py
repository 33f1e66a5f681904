from tests.captioning.runs.conftest import dataset, encoder, finish, nli_model  # noqa: F401
