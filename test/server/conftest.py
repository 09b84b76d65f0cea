"""Fixtures that give a test its own clusters, and clear them away after it."""

from contextlib import ExitStack

import pytest

import orders
from cluster import Cluster
from command import Project

LOG_LINES_SHOWN = 30


def show_log(cluster):
    """Prints the end of the log, which pytest shows if the test has failed."""
    if cluster.log.exists():
        lines = cluster.log.read_text(errors="replace").splitlines()
        print(f"{cluster.log}:", *lines[-LOG_LINES_SHOWN:], sep="\n")


@pytest.fixture
def start_cluster():
    """Returns a function that starts a new cluster, or a standby of another."""
    with ExitStack() as cleanup:

        def start(standby_of=None, **settings):
            cluster = Cluster()
            cleanup.callback(cluster.destroy)
            cleanup.callback(show_log, cluster)
            if standby_of:
                cluster.initialize_as_standby(standby_of)
            else:
                cluster.initialize()
            cluster.configure(**settings)
            cluster.start()
            return cluster

        yield start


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
