"""What most of these tests start from."""

import pytest

import orders
from command import Project


@pytest.fixture
def cluster(start_cluster):
    """A cluster on default settings, with the extension and the orders table."""
    cluster = start_cluster()
    with cluster.connect() as session:
        session.execute("CREATE EXTENSION idemkey")
        orders.create_table(session)
    return cluster


@pytest.fixture
def project(tmp_path):
    """An empty folder to run the idemkey command in."""
    return Project(tmp_path)
