"""The recipes in docs/expand-contract.md lint clean, and do what the page says."""

import re
from pathlib import Path

import psycopg
import pytest
from psycopg.types.json import Jsonb

PAGE = Path(__file__).parents[2] / "docs" / "expand-contract.md"

# Enough for several batches
ROWS = 2500


def read_page():
    """The schema, and the files of each recipe by its heading."""
    sections = re.split(r"^## (.*)\n", PAGE.read_text(), flags=re.M)
    blocks = [re.findall(r"^```sql\n(.*?)^```", s, re.M | re.S) for s in sections[::2]]
    [schema] = blocks[0]
    return schema, dict(zip(sections[1::2], blocks[1:]))


SCHEMA, RECIPES = read_page()


@pytest.fixture
def app(cluster):
    """A session of the application, whose tables have rows."""
    session = cluster.connect()
    session.execute(SCHEMA)
    session.execute("INSERT INTO team VALUES (1)")
    session.execute(
        """INSERT INTO account
        SELECT n, 'note ' || n, n, CASE WHEN n %% 2 = 0 THEN 'Oslo' END,
            nullif(n %% 3, 0)
        FROM generate_series(1, %s) AS n""",
        [ROWS],
    )
    return session


@pytest.fixture
def deploy(cluster, app):
    """Returns a function that lints a file against the catalog, and runs it."""

    def run(script):
        findings = app.execute(
            "SELECT rule, message FROM idemkey.lint(%s) WHERE severity <> 'low'",
            [script],
        )
        assert findings.fetchall() == []

        file = cluster.home / "migration.sql"
        file.write_text(script)
        file.chmod(0o644)
        wrap = [] if "idemkey: no-transaction" in script else ["--single-transaction"]
        cluster.run("psql", "-X", "--set=ON_ERROR_STOP=1", f"--file={file}", *wrap)

    return run


def count(app, condition):
    return app.value(f"SELECT count(*) FROM account WHERE {condition}")


def test_every_recipe_is_run_below():
    assert list(RECIPES) == [
        "Rename a column",
        "Change a type",
        "Add NOT NULL",
        "Add a foreign key",
    ]


def lint_history(cluster, deploys):
    files = [{"name": "schema.sql", "script": SCHEMA, "role": "history"}]
    for number, scripts in enumerate(deploys, 1):
        files += [
            {"name": f"{number}_{part}.sql", "script": script, "deploy": number}
            for part, script in enumerate(scripts)
        ]
    findings = cluster.connect().execute(
        "SELECT rule FROM idemkey.lint_files(%s) WHERE severity <> 'low'",
        [Jsonb(files)],
    )
    return [rule for (rule,) in findings]


def test_recipes_lint_clean_as_histories(cluster):
    for title, scripts in RECIPES.items():
        assert lint_history(cluster, [[script] for script in scripts]) == [], title


def test_phases_cannot_share_a_deploy(cluster):
    for title in "Rename a column", "Change a type", "Add NOT NULL":
        assert lint_history(cluster, [RECIPES[title]]) == ["mixed-phases"], title


def test_rename_a_column(app, deploy):
    expand, migrate, contract = RECIPES["Rename a column"]

    def write_and_read(key, writer, reader):
        """What one version of the code writes, the other reads."""
        read = f"SELECT {reader} FROM account WHERE id = %s"
        app.execute(f"INSERT INTO account (id, {writer}) VALUES (%s, 'a')", [key])
        assert app.value(read, key) == "a"
        for value in None, "b":
            app.execute(f"UPDATE account SET {writer} = %s WHERE id = %s", [value, key])
            assert app.value(read, key) == value

    deploy(expand)
    write_and_read(-1, "note", "remark")
    app.execute("UPDATE account SET balance = 0 WHERE id = 1")

    deploy(migrate)
    deploy(migrate)
    write_and_read(-2, "note", "remark")
    write_and_read(-3, "remark", "note")

    deploy(contract)
    write_and_read(-4, "remark", "remark")
    assert count(app, "remark = 'note ' || id") == ROWS
    assert count(app, "remark = 'b'") == 4
    with pytest.raises(psycopg.errors.UndefinedColumn):
        app.execute("SELECT note FROM account")


def test_change_a_type(app, deploy):
    storage = "SELECT pg_relation_filenode('account')"
    before = app.value(storage)

    for step, script in enumerate(RECIPES["Change a type"], 1):
        deploy(script)
        app.execute("INSERT INTO account (id, balance) VALUES (%s, %s)", [-step, -step])
        app.execute("UPDATE account SET balance = balance + 1 WHERE id = 1")

    assert app.value("SELECT balance FROM account WHERE id = 1") == 4
    assert count(app, "balance = id") == ROWS - 1 + 3
    app.execute("UPDATE account SET balance = %s WHERE id = 1", [2**40])
    assert app.value(storage) == before


def test_add_not_null(app, deploy):
    migrate, constrain, validate = RECIPES["Add NOT NULL"]
    old_insert = "INSERT INTO account (id) VALUES (%s)"
    new_insert = "INSERT INTO account (id, city) VALUES (%s, 'Rome')"

    app.execute(old_insert, [-1])
    app.execute(new_insert, [-2])

    deploy(migrate)
    app.execute(new_insert, [-3])

    deploy(constrain)
    app.execute(new_insert, [-4])
    app.execute("UPDATE account SET balance = 0 WHERE id = 1")
    with pytest.raises(psycopg.errors.CheckViolation):
        app.execute(old_insert, [-5])

    deploy(validate)
    app.execute(new_insert, [-6])
    with pytest.raises(psycopg.errors.NotNullViolation):
        app.execute(old_insert, [-7])
    cities = app.execute("SELECT city, count(*) FROM account GROUP BY city")
    assert dict(cities.fetchall()) == {
        "Oslo": ROWS // 2,
        "unknown": ROWS // 2 + 1,
        "Rome": 4,
    }


def test_add_a_foreign_key(app, deploy):
    index, constrain, migrate = RECIPES["Add a foreign key"]
    insert = "INSERT INTO account (id, team_id) VALUES (%s, %s)"
    members = count(app, "team_id = 1")

    deploy(index)
    deploy(index)
    app.execute(insert, [-1, 2])

    deploy(constrain)
    app.execute(insert, [-2, 1])
    app.execute("UPDATE account SET balance = 0 WHERE id = -1")
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        app.execute(insert, [-3, 2])

    deploy(migrate)
    assert count(app, "team_id IS NOT NULL") == count(app, "team_id = 1") == members + 1
    assert app.value(
        "SELECT convalidated FROM pg_constraint WHERE conname = 'account_team_id_fkey'"
    )
