"""Gives a test its own clusters, and clears them away after it."""

from contextlib import ExitStack

import pytest

from cluster import BINDIR, Cluster

LOG_LINES_SHOWN = 30


def show_log(cluster):
    """Prints the end of the log, which pytest shows if the test has failed."""
    if cluster.log.exists():
        lines = cluster.log.read_text(errors="replace").splitlines()
        print(f"{cluster.log}:", *lines[-LOG_LINES_SHOWN:], sep="\n")


def cluster_starter():
    """Yields a function that starts a new cluster, or a standby of another."""
    with ExitStack() as cleanup:

        def start(standby_of=None, bindir=BINDIR, **settings):
            cluster = Cluster(bindir)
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
def start_cluster():
    yield from cluster_starter()


@pytest.fixture(scope="module")
def start_module_cluster():
    """As start_cluster, for a cluster that the tests of one file share."""
    yield from cluster_starter()
