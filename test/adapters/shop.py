"""The test applications, as processes, and an HTTP client for them."""

import json
import os
import signal
import socket
import subprocess
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cluster import BINDIR, IS_PORTABLE, PATIENCE_SECONDS, wait_until
from relay import Relay

# A copy of this folder, with the packages installed
APPS = Path(os.environ["IDEMKEY_APPS"])
PYTHON = os.environ["IDEMKEY_APPS_PYTHON"]
# Some libraries need a newer Node than the system's, which runs Express.
NODE = os.environ["IDEMKEY_APPS_NODE"]

VARIANTS = {
    "express": ["pg", "knex", "prisma"],
    "fastify": ["drizzle", "kysely"],
    "hono": ["postgres", "prisma8"],
    "nestjs": ["typeorm"],
    "django": ["plain", "rest", "async"],
    "fastapi": ["sync", "async", "begun", "asyncpg"],
    "rails": ["new", "system"],
}
UVICORN = [PYTHON, "-m", "uvicorn", "--uds={}", "--log-level=warning"]
DJANGO_ASGI = [*UVICORN, "--factory", "django.core.asgi:get_asgi_application"]
# Each framework's folder, server and worker
PROGRAMS = {
    "express": ("node", ["node", "server.js"], ["node", "worker.js"]),
    "fastify": ("node", [NODE, "server.js"], [NODE, "worker.js"]),
    "hono": ("node", [NODE, "server.js"], [NODE, "worker.js"]),
    "nestjs": ("node", [NODE, "server.js"], [NODE, "worker.js"]),
    "fastapi": ("python", [*UVICORN, "shop:app"], [PYTHON, "worker.py"]),
    "django": (
        "django",
        [PYTHON, "-m", "gunicorn", "--bind=unix:{}", "--threads=5"]
        + ["--no-control-socket", "django.core.wsgi:get_wsgi_application()"],
        [PYTHON, "worker.py"],
    ),
    "rails": (
        "rails",
        ["puma", "--bind=unix://{}", "--threads=5:5", "--environment=production"],
        ["ruby", "worker.rb"],
    ),
}


class Reply(NamedTuple):
    status: int
    headers: dict
    body: bytes

    @property
    def replayed(self):
        return self.headers.get("idempotent-replayed") == "true"

    @property
    def refusal(self):
        """The status and SQLSTATE of a problem document"""
        document = json.loads(self.body)
        assert self.headers["content-type"].startswith("application/problem+json")
        assert document["status"] == self.status and document["title"]
        assert "secret" not in document["detail"] and "location" not in self.headers
        return self.status, document["code"]


def receive(connection):
    with closing(connection), connection.getresponse() as reply:
        headers = {name.lower(): value for name, value in reply.getheaders()}
        return Reply(reply.status, headers, reply.read())


class Shop:
    """One application, and a database that an ordinary role owns."""

    def __init__(self, cluster, framework, library, purpose="", portable=IS_PORTABLE):
        self.framework, self.server = framework, None
        self.folder, self.server_command, self.worker_command = PROGRAMS[framework]
        if (framework, library) == ("django", "async"):
            self.server_command = DJANGO_ASGI
        self.database = f"{framework}_{library}{purpose}"
        self.socket = cluster.home / f"{self.database}.sock"
        self.charges = cluster.home / f"{self.database}.charges"
        self.event_log = cluster.home / f"{self.database}.events"
        self.environment = cluster.environment | {
            "PATH": f"{BINDIR}:{os.environ['PATH']}",
            "NODE_COMPILE_CACHE": str(APPS / "compiled"),
            "PYTHONPATH": f"{APPS / 'site'}:{APPS / 'common'}",
            "PGUSER": "shop",
            "PGDATABASE": self.database,
            "FRAMEWORK": framework,
            "LIBRARY": library,
            "RUBYLIB": os.environ["IDEMKEY_APPS_RAILS"] if library == "new" else "",
            "SOCKET": str(self.socket),
            "CHARGES": str(self.charges),
            "DJANGO_SETTINGS_MODULE": "shop.settings",
            "RAILS_ENV": "production",
            "EVENTS": str(self.event_log),
        }
        cluster.connect().execute(f"CREATE DATABASE {self.database} OWNER shop")
        self.connect(cluster)
        self.sql.install(portable)
        self.sql.execute((APPS / "schema.sql").read_text())

    def connect(self, cluster):
        self.sql = cluster.connect(self.database, "shop")
        self.rival = cluster.connect(self.database, "shop")

    def reset(self):
        self.rival.execute("ROLLBACK; SELECT pg_advisory_unlock_all()")
        self.sql.execute(
            """TRUNCATE idemkey.ledger, idemkey.progress, idemkey.outbox;
            TRUNCATE idemkey.policy, orders, notes RESTART IDENTITY"""
        )
        self.charges.write_text("")
        self.event_log.write_text("")

    def events(self, *fields):
        """Those fields of each event that the application's callback has had"""
        events = map(json.loads, self.event_log.read_text().splitlines())
        return [tuple(map(event.get, fields)) for event in events]

    def spawn(self, command, stdout=None, **environment):
        return subprocess.Popen(
            command,
            cwd=APPS / self.folder,
            env=self.environment | environment,
            stdout=stdout,
            text=True,
            start_new_session=True,
        )

    def run(self, command, **environment):
        """Returns the command's exit status and output."""
        with self.spawn(command, subprocess.PIPE, **environment) as process:
            try:
                output, _ = process.communicate(timeout=PATIENCE_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                output, _ = process.communicate()
        print(output)
        return process.returncode, output.strip()

    def worker(self, *arguments, **environment):
        return self.run([*self.worker_command, *arguments], **environment)

    def start(self, **environment):
        def is_up():
            assert self.server.poll() is None
            with suppress(OSError):
                return receive(self.send(method="GET"))

        self.kill()
        command = [part.format(self.socket) for part in self.server_command]
        self.server = self.spawn(command, **environment)
        wait_until(is_up, "the application answers")

    @contextmanager
    def behind_relay(self, delay):
        """Restarts the application with a Relay between it and the server."""
        home = self.socket.parent
        with TemporaryDirectory(dir=home) as folder:
            with closing(Relay(home, folder, delay)) as relay:
                self.start(PGHOST=folder, CONN_MAX_AGE="600")
                try:
                    yield relay
                finally:
                    self.kill()

    def kill(self):
        if self.server:
            with suppress(ProcessLookupError):
                os.killpg(self.server.pid, signal.SIGKILL)
            self.server.wait()
            self.socket.unlink(missing_ok=True)
        self.server = None

    def send(self, then="", key="k", user="7", body=None, method="POST", **more):
        """Sends a request, and returns the connection without waiting for a reply."""
        headers = {"Idempotency-Key": key, "X-User": user, "X-Then": then}
        headers["Content-Type"] = more.get("type", "application/json")
        connection = HTTPConnection("shop")
        connection.sock = socket.socket(socket.AF_UNIX)
        try:
            connection.sock.connect(str(self.socket))
        except OSError:
            connection.close()
            raise
        connection.sock.settimeout(PATIENCE_SECONDS)
        connection.request(
            method,
            more.get("path", "/orders"),
            json.dumps({"item": more.get("item", "tea")}) if body is None else body,
            {name: value for name, value in headers.items() if value is not None},
        )
        return connection

    def post(self, *arguments, **more):
        return receive(self.send(*arguments, **more))

    def items(self):
        return [
            item for item, in self.sql.execute("SELECT item FROM orders ORDER BY id")
        ]

    def send_until_held(self, lock, then=""):
        """Sends a request, and returns once it is waiting for the advisory lock."""
        self.rival.execute("SELECT pg_advisory_lock(%s)", [lock])
        connection = self.send(then or ("pause" if lock == 1 else ""))
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND objid = %s"
        wait_until(lambda: self.sql.value(waiting, lock), "the request is held")
        return connection

    def let_go(self):
        """Releases the held request, and waits until its transaction has ended."""
        self.rival.execute("SELECT pg_advisory_unlock_all()")
        self.rival.execute("BEGIN; LOCK orders; COMMIT")
