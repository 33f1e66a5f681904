import pytest

from tests.system.deployment import Servers, make_web_python
from tests.system.labs import Lab


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    yield lab
    lab.kill_everything()


@pytest.fixture
def servers(tmp_path):
    servers = Servers(tmp_path)
    yield servers
    servers.stop()


@pytest.fixture(scope="session")
def web_python(tmp_path_factory):
    return make_web_python(tmp_path_factory.mktemp("web-image"))
