"""The server on which generated cases are linted and run."""

import json
import os

from psycopg.rows import namedtuple_row

from blocking import columns, tables
from blocking.generator import generate

COUNT = int(os.environ.get("IDEMKEY_BLOCKING_CASES", 400))
SEED = os.environ.get("IDEMKEY_BLOCKING_SEED", "1")

RESET = """
    DROP SCHEMA IF EXISTS public, x, y CASCADE;
    DROP ACCESS METHOD IF EXISTS other;
    CREATE SCHEMA public;
    RESET ALL;
    DISCARD TEMP
"""


def open_session(start_cluster):
    # The tables are small, so the planner is told to act as on large ones.  The
    # time zone is the worse case, which the linter assumes.
    cluster = start_cluster(
        enable_seqscan="off",
        jit="off",
        timezone="Europe/Paris",
        wal_level="minimal",
        max_wal_senders=0,
    )
    session = cluster.connect()
    session.prepare_threshold = None
    session.execute("CREATE SCHEMA home; CREATE EXTENSION idemkey SCHEMA home")
    spare = cluster.home / "spare"
    spare.mkdir()
    os.chown(spare, cluster.home.stat().st_uid, -1)
    session.execute(f"CREATE TABLESPACE spare LOCATION '{spare}'")
    return session


def lint(session, *deploys, history=""):
    files = [{"name": "schema.sql", "script": history, "role": "history"}]
    files += [{"name": f"{n}.sql", "script": text} for n, text in enumerate(deploys)]
    cursor = session.cursor(row_factory=namedtuple_row)
    query = "SELECT * FROM idemkey.lint_files(%s)"
    return cursor.execute(query, [json.dumps(files)]).fetchall()


def blocking(findings):
    return [finding for finding in findings if finding.hazard == "blocking"]


def generated_cases(count):
    families = columns.FAMILIES | tables.FAMILIES
    return (generate(families, f"{SEED}/{number}") for number in range(count))
