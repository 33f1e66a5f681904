from tests.captioning.shapes import one_thread  # noqa: F401
