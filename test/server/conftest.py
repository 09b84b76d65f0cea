"""What most of these tests start from."""

import os
from threading import Thread

import pytest

import orders
from charges.provider import Provider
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


@pytest.fixture
def payments():
    """An unreliable payment provider, whose mishaps IDEMKEY_SEED chooses."""
    with Provider(os.environ.get("IDEMKEY_SEED", "1")) as server:
        Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()
