"""The SQL that idemkey gives its users runs under each real runner."""

import re

import pytest

from cluster import PORTABLE


def apply_fix(shop, statement, rule):
    """Lints a statement, and migrates with its fix.  False if that is only advice."""
    shop.add(shop.runner.file(statement))
    rows = shop.rows(shop.db, shop.runner.folder)
    (fix,) = [row["fix"] for row in rows if row["rule"] == rule]
    if not re.search(r"(?m)^\w", fix):
        return False

    shop.add(*filter(None, re.split(r"(?m)^-- deploy \d+:.*\n", fix)))
    assert "concurrently-in-transaction" not in shop.rules(shop.db, shop.runner.folder)
    done, _ = shop.migrate()
    assert done.returncode == 0, f"{fix}\n{done.stdout}"
    return True


@pytest.mark.parametrize(
    "rule, statement, result",
    [
        (
            "blocking-index",
            "ALTER TABLE box ADD CONSTRAINT one UNIQUE (label);",
            "SELECT indisvalid FROM pg_index WHERE indexrelid = 'one'::regclass",
        ),
        (
            "unbatched-backfill",
            "UPDATE box SET label = 'x';",
            "SELECT count(DISTINCT xmin::text) = 3 AND every(label = 'x') FROM box",
        ),
        (
            "table-rewrite",
            "ALTER TABLE box ALTER size TYPE text;",
            "SELECT pg_typeof(size) = 'text'::regtype FROM box LIMIT 1",
        ),
    ],
    ids=["key", "backfill", "type"],
)
def test_fix(shop, rule, statement, result):
    always_wraps = shop.runner.name in ("Drizzle", "node-pg-migrate")
    assert apply_fix(shop, statement, rule) != always_wraps
    assert always_wraps or shop.session.value(result)


def test_portable_edition_is_an_ordinary_migration(shop):
    script = shop.runner.file((PORTABLE / "install.sql").read_text())
    shop.add(script, script + "-- again\n")
    done, _ = shop.migrate()
    assert done.returncode == 0, done.stdout

    call = """SELECT replayed FROM idemkey.insert('spare', 'key-0001', '{"id": 1}')"""
    assert [shop.session.value(call) for _ in range(2)] == [False, True]
