"""Losing asynchronous commits in a crash, every time."""

import os
import signal
from contextlib import contextmanager

from cluster import wait_until


def wait_event(session, pid):
    return session.value("SELECT wait_event FROM pg_stat_activity WHERE pid = %s", pid)


def pause_wal_writer(session):
    """Stops the WAL writer at a moment when it holds no lock, and returns its pid."""
    pid = session.value(
        "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'"
    )

    def pause_if_idle():
        os.kill(pid, signal.SIGSTOP)
        if wait_event(session, pid) == "WalWriterMain":
            return True
        os.kill(pid, signal.SIGCONT)
        return False

    wait_until(pause_if_idle, "the WAL writer is idle")
    return pid


@contextmanager
def crash_afterwards(cluster):
    """Gives a session that commits asynchronously, and loses what is not flushed."""
    # Leave nothing that would write the WAL out in the background.
    cluster.configure(wal_writer_delay="10s", bgwriter_lru_maxpages=0, autovacuum="off")
    cluster.restart()
    hasty = cluster.connect(synchronous_commit="off")
    wal_writer = pause_wal_writer(hasty)
    try:
        yield hasty
    finally:
        os.kill(wal_writer, signal.SIGKILL)
    cluster.crash()
    cluster.start()
