"""How each real runner's project is laid out, and how it is run."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

TOOLS = Path(os.environ["IDEMKEY_RUNNERS"])
PROGRAMS = TOOLS / "node_modules" / ".bin"


def drizzle_journal(names):
    entries = [
        {"idx": n, "version": "7", "when": n + 1, "tag": name, "breakpoints": True}
        for n, name in enumerate(names)
    ]
    return {"drizzle/meta/_journal.json": json.dumps({"entries": entries})}


def sqitch_plan(names):
    changes = [f"{n} 2024-01-01T00:00:00Z team <team@example.com>\n" for n in names]
    return {"sqitch.plan": "%project=shop\n\n" + "".join(changes)}


@dataclass
class Runner:
    name: str
    folder: str
    command: list
    """The words of the command, in which {url} stands for the database."""
    head: str = ""
    bare: str | None = None
    """The head of a file without the runner's transaction, if it can have one."""
    tail: str = ""
    """What ends a file, and begins its down section."""
    separator: str = "\n"
    index: Callable = lambda names: {}
    """Makes the files that list the migrations."""

    def project(self, files):
        """The files of a project, given each migration's text by its name."""
        scripts = {f"{self.folder}/{name}.sql": text for name, text in files.items()}
        return scripts | self.index(list(files))

    def file(self, *statements, bare=False):
        head = self.bare if bare else self.head
        return f"{head}\n{self.separator.join(statements)}\n{self.tail}\n"


ALL = [
    Runner(
        "dbmate",
        "db/migrations",
        [PROGRAMS / "dbmate", "--no-dump-schema", "migrate"],
        head="-- migrate:up",
        bare="-- migrate:up transaction:false",
        tail="-- migrate:down",
    ),
    Runner(
        "Drizzle",
        "drizzle",
        ["node", TOOLS / "drizzle.js"],
        separator="--> statement-breakpoint\n",
        index=drizzle_journal,
    ),
    Runner(
        "node-pg-migrate",
        "migrations",
        [PROGRAMS / "node-pg-migrate", "up"],
        head="-- Up Migration",
        tail="-- Down Migration",
    ),
    Runner(
        "Supabase",
        "supabase/migrations",
        [PROGRAMS / "supabase", "migration", "up", "--yes", "--remote", "{url}"],
        bare="-- pg-delta: transaction=false",
        index=lambda names: {"supabase/config.toml": 'project_id = "shop"\n'},
    ),
    Runner(
        "Sqitch",
        "deploy",
        ["sqitch", "deploy", "--no-verify", "db:pg:shop"],
        index=sqitch_plan,
    ),
]

RUNNERS = {runner.name: runner for runner in ALL}
