import itertools

import pytest
from servers import TOKEN, Proxy, Server

import runmesh

NAMES = (f"test-{number}" for number in itertools.count())


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("mesh")) as server:
        yield server


@pytest.fixture(autouse=True)
def environment(server, monkeypatch):
    monkeypatch.setenv("RUNMESH_ADDR", server.address)
    monkeypatch.setenv("RUNMESH_TOKEN", TOKEN)
    monkeypatch.delenv("RUNMESH_CA_FILE", raising=False)


@pytest.fixture
def mesh():
    with runmesh.Client() as client:
        yield client


@pytest.fixture
def define(mesh):
    """Registers steps under a new name."""
    return lambda *steps, **keys: mesh.register(runmesh.Workflow(next(NAMES), steps, **keys))


@pytest.fixture
def proxy(server):
    with Proxy(server.address) as proxy:
        yield proxy
