"""A synchronous standby of the server that libpq is pointed at."""

import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from measure import execute


def as_owner_of(folder: Path, *command: str | Path) -> None:
    """PostgreSQL refuses to run as root."""
    subprocess.run(
        command,
        cwd=folder,
        user=folder.stat().st_uid if os.geteuid() == 0 else None,
        stdout=subprocess.DEVNULL,
        check=True,
    )


def wait_for_standbys(names: str) -> None:
    execute("postgres", f"ALTER SYSTEM SET synchronous_standby_names = '{names}'")
    execute("postgres", "SELECT pg_reload_conf()")


@contextmanager
def synchronous_standby() -> Iterator[None]:
    """The standby is made beside the primary, so that the harness stops it too."""
    clusters = Path(os.environ["PGHOST"]).parent
    home = clusters / "standby"
    control = ["pg_ctl", f"--pgdata={home}/data", f"--log={home}/log"]
    in_step = "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"

    as_owner_of(clusters, "pg_basebackup", "-R", "-c", "fast", "-D", home / "data")
    as_owner_of(clusters, *control, "start", "-o", f"-k {home}")
    wait_for_standbys("*")
    while not execute("postgres", in_step):
        time.sleep(0.1)
    yield
    wait_for_standbys("")
    as_owner_of(clusters, *control, "stop", "--mode=immediate")
