"""Throwaway PostgreSQL clusters that a test can start, stop and crash."""

import os
import pwd
import shutil
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

import psycopg

# Both come from the harness, which also stops whatever is left running.
BINDIR = Path(os.environ["IDEMKEY_BINDIR"])
CLUSTERS = Path(os.environ["IDEMKEY_CLUSTERS"])

PORTABLE = Path(__file__).parents[2] / "sql" / "portable"
IS_PORTABLE = os.environ.get("IDEMKEY_EDITION") == "portable"

PATIENCE_SECONDS = 120


def wait_until(condition, what):
    """Gives condition()'s first true value.  The limit turns a hang into a failure."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.01)
    return value


def server_user():
    """Popen's arguments for running as the clusters' owner, who is never root."""
    if os.geteuid() != 0:
        return {}
    owner = pwd.getpwuid(CLUSTERS.stat().st_uid)
    return {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}


class Session(psycopg.Connection):
    """A connection with shorthands for reading an answer."""

    def row(self, query, *parameters):
        return self.execute(query, parameters or None).fetchone()

    def value(self, query, *parameters):
        return self.row(query, *parameters)[0]

    def install(self, portable=IS_PORTABLE):
        """Installs an edition.  The portable one is installed by a plain role."""
        if not portable:
            self.execute("CREATE EXTENSION idemkey")
            return
        with self.transaction():
            if self.value("SHOW is_superuser") == "on":
                self.execute(
                    f"""CREATE ROLE installer;
                    ALTER DATABASE {self.info.dbname} OWNER TO installer;
                    SET LOCAL ROLE installer"""
                )
            self.execute((PORTABLE / "install.sql").read_text())


class Cluster:
    """A data directory, log and Unix socket, in a private directory of their own."""

    def __init__(self, bindir):
        self.bindir = bindir
        self.home = Path(tempfile.mkdtemp(dir=CLUSTERS))
        self.data = self.home / "data"
        self.log = self.home / "server.log"
        self.sessions = []
        owner = CLUSTERS.stat()
        os.chown(self.home, owner.st_uid, owner.st_gid)

    @property
    def environment(self):
        """The environment in which a client program reaches this cluster."""
        ours = {"PGHOST": str(self.home), "PGPORT": "5432", "PGUSER": "postgres"}
        return os.environ | ours

    def run(self, program, *arguments, input=""):
        """Runs one of PostgreSQL's programs in the home directory, as its owner."""
        done = subprocess.run(
            [self.bindir / program, *arguments],
            cwd=self.home,
            env=self.environment,
            input=input,
            capture_output=True,
            text=True,
            **server_user(),
        )
        if done.returncode != 0:
            raise RuntimeError(f"{program} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def initialize(self):
        subprocess.run(["cp", "-a", new_data(self.bindir), self.data], check=True)
        # Only processes crash in a test, and what they wrote survives that.
        self.configure(fsync="off", listen_addresses="", port=5432)

    def initialize_as_standby(self, primary):
        primary.run(
            "pg_basebackup",
            f"--pgdata={self.data}",
            "--write-recovery-conf",
            "--checkpoint=fast",
            "--no-sync",
        )

    def configure(self, **settings):
        """Changes settings, from the next start on."""
        with open(self.data / "postgresql.conf", "a") as file:
            for name, value in settings.items():
                quoted = str(value).replace("'", "''")
                print(f"{name} = '{quoted}'", file=file)

    def control(self, *arguments):
        self.run("pg_ctl", f"--pgdata={self.data}", f"--log={self.log}", *arguments)

    def start(self):
        self.configure(unix_socket_directories=self.home)
        self.control("start")

    def stop(self):
        self.control("stop", "--mode=fast")

    def crash(self):
        """Stops at once, losing whatever was only in memory."""
        self.control("stop", "--mode=immediate")

    def restart(self):
        self.stop()
        self.start()

    def promote(self):
        self.control("promote")

    def connect(self, dbname="postgres", user="postgres", **settings):
        """Opens a session in autocommit mode, with the given settings."""
        session = Session.connect(
            host=str(self.home),
            port=5432,
            dbname=dbname,
            user=user,
            client_encoding="UTF8",
            options=" ".join(f"-c {name}={value}" for name, value in settings.items()),
            autocommit=True,
        )
        self.sessions.append(session)
        return session

    def subscribe_to(self, source):
        """Replicates all of the other's tables, from their present contents on."""
        with source.connect() as publisher, self.connect() as subscriber:
            publisher.execute("CREATE PUBLICATION everything FOR ALL TABLES")
            subscriber.execute(
                f"""CREATE SUBSCRIPTION everything
                    CONNECTION 'host={source.home} user=postgres'
                    PUBLICATION everything"""
            )

    def wait_for_first_sync(self):
        ready = "SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"
        with self.connect() as session:
            wait_until(lambda: session.value(ready), "every table is copied")

    def wait_for_replay_of(self, primary):
        """Waits until this standby has applied all that the primary has flushed."""
        with primary.connect() as source, self.connect() as standby:
            lsn = source.value("SELECT pg_current_wal_flush_lsn()")
            wait_until(
                lambda: standby.value("SELECT pg_last_wal_replay_lsn() >= %s", lsn),
                "the standby has caught up",
            )

    def destroy(self):
        if (self.data / "postmaster.pid").exists():
            self.crash()
        for session in self.sessions:
            session.close()
        shutil.rmtree(self.home)


@cache
def new_data(bindir):
    """What initdb makes.  Each cluster starts as a copy, which is much quicker."""
    model = Cluster(bindir)
    model.run(
        "initdb",
        f"--pgdata={model.data}",
        "--username=postgres",
        "--auth=trust",
        "--encoding=UTF8",
        "--no-locale",
        "--data-checksums",
        "--no-sync",
    )
    return model.data
