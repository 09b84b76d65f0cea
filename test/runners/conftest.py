"""A server that real runners migrate, and whose log shows what they sent."""

import os
import subprocess

import pytest

from cluster import PATIENCE_SECONDS
from command import Project
from runners import RUNNERS

# read() tells the log whether its transaction has the table locked.
SCHEMA = """
    CREATE TYPE size AS ENUM ('small');
    CREATE TABLE box (id int PRIMARY KEY, label text, size size);
    CREATE TABLE spare (id int);
    INSERT INTO box SELECT generate_series(1, 2500);
    CREATE FUNCTION read(bigint) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        IF EXISTS (SELECT FROM pg_locks WHERE pid = pg_backend_pid()
            AND relation = 'box'::regclass AND mode = 'AccessExclusiveLock')
        THEN
            RAISE LOG 'read under a %', 'lock';
        END IF;
    END $$;
"""

# Supabase cannot use a Unix socket.  Each process has a loopback address of its own.
ADDRESS = "127." + ".".join(map(str, (os.getpid() | 1 << 23).to_bytes(3, "big")))

# None of the runners may look for updates or report its use.
QUIET = {
    "DO_NOT_TRACK": "1",
    "SUPABASE_TELEMETRY_DISABLED": "1",
    "SUPABASE_NO_UPDATE_NOTIFIER": "1",
}


class Shop(Project):
    """A project of one runner, with a database that a plain role owns."""

    def __init__(self, root, runner, cluster):
        super().__init__(root)
        self.runner, self.cluster = runner, cluster
        admin = cluster.connect()
        admin.execute("DROP DATABASE IF EXISTS shop WITH (FORCE)")
        admin.execute("CREATE DATABASE shop OWNER shop")
        admin.close()
        self.session = cluster.connect("shop", "shop")
        self.session.execute(SCHEMA)
        self.db = f"--db=host={cluster.home} port=5432 dbname=shop user=shop"

    def add(self, *texts, first=1700000000001):
        names = [f"{first + n}_change" for n in range(len(texts))]
        self.write(self.runner.project(dict(zip(names, texts))))

    def migrate(self, command=None):
        """Runs the runner.  Gives its process, and what the server logged meanwhile."""
        url = f"postgresql://shop@{ADDRESS}:5432/shop?sslmode=disable"
        before = self.cluster.log.stat().st_size
        done = subprocess.run(
            command or [str(word).format(url=url) for word in self.runner.command],
            cwd=self.root,
            env=self.cluster.environment
            | QUIET
            | {"DATABASE_URL": url, "PGUSER": "shop", "PGDATABASE": "shop"}
            | {"HOME": os.fspath(self.root)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        return done, self.cluster.log.read_bytes()[before:].decode()


@pytest.fixture(scope="module")
def cluster(start_module_cluster):
    cluster = start_module_cluster(log_statement="all")
    (cluster.data / "pg_hba.conf").write_text(
        "local all all trust\nhost shop shop 127.0.0.0/8 trust\n"
    )
    cluster.configure(listen_addresses=ADDRESS)
    cluster.restart()
    cluster.connect().execute("CREATE ROLE shop LOGIN")
    return cluster


@pytest.fixture(params=RUNNERS)
def shop(request, tmp_path, cluster):
    shop = Shop(tmp_path, RUNNERS[request.param], cluster)
    yield shop
    shop.session.close()
