import pytest

from seshat.broker.log.stored import log as stored
from support.logs import Roots
from support.nats import Cluster


@pytest.fixture(scope="session")
def nats(tmp_path_factory):
    """One server, which starts at once."""
    with Cluster(tmp_path_factory.mktemp("nats"), size=1) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def quick_maintenance(monkeypatch):
    monkeypatch.setattr(stored, "TICK", 0.02)


@pytest.fixture
def roots(request, tmp_path):
    match getattr(request, "param", "sqlite"):
        case "memory":
            return Roots()
        case "sqlite":
            return Roots(data_dir=tmp_path / "state")
        case "jetstream":
            return Roots(log=request.getfixturevalue("nats").url())
