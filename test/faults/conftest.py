"""The size and seed of a run, and clusters that have the shop's schema."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=1)
    parser.addoption("--calls", type=int, default=20_000, help="in the main run")
    parser.addoption("--faults", type=int, default=20, help="in the main run")


@pytest.fixture
def size(request):
    """The seed, calls and faults of the main run.  Other tests use a fraction."""
    return request.config.option


@pytest.fixture
def start_shop(start_cluster):
    """Returns a function that starts a cluster with the roles, and these files."""

    def start(*files, **settings):
        cluster = start_cluster(**settings)
        with cluster.connect() as session:
            if "schema.sql" in files:
                session.install()
            for file in "roles.sql", *files:
                session.execute((HERE / file).read_text())
        return cluster

    return start


@pytest.fixture
def shop(start_shop):
    return start_shop("schema.sql")
