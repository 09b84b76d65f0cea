"""Each application's own tests, and Rails' schema dumps."""

import re

import pytest

from shop import APPS, NODE, PYTHON, VARIANTS, Shop

RBS_CHECKS = {
    "EVENTS": "",
    "RAILS_ENV": "test",
    "RUBYOPT": "-rrbs/test/setup",
    "RBS_TEST_TARGET": "PgIdemkey,PgIdemkey::*",
    "RBS_TEST_OPT": f"-I{APPS / 'sig'}",
    "RBS_TEST_LOGLEVEL": "error",
}
NODE_TESTS = [NODE, "--test", "--test-reporter=tap", "--test-concurrency=1"]
RAILS_TESTS = [
    "ruby",
    "-e",
    "Dir['test/*_test.rb'].each { require File.expand_path(_1) }",
]
# The framework and library, the command, and what shows that it ran some tests
SUITES = {
    "node": ("express", "pg", NODE_TESTS, r"# pass [1-9]"),
    "django": ("django", "plain", [PYTHON, "manage.py", "test"], r"Ran [1-9]"),
    "python": (
        "fastapi",
        "sync",
        [PYTHON, "-m", "unittest", "discover", "--pattern=*_tests.py"],
        r"Ran [1-9]",
    ),
    "rails": ("rails", "new", RAILS_TESTS, r"\b[1-9]\d* runs"),
    "system_rails": ("rails", "system", RAILS_TESTS, r"\b[1-9]\d* runs"),
}


@pytest.mark.parametrize("name", SUITES)
def test_suite(cluster, name):
    framework, library, command, ran_some = SUITES[name]
    shop = Shop(cluster, framework, library, f"_{name}")
    status, output = shop.run(["sh", "-c", '"$@" 2>&1', "sh", *command], **RBS_CHECKS)
    assert status == 0 and re.search(ran_some, output)


def test_typescript_knows_each_transaction(cluster):
    options = "--noEmit --strict --skipLibCheck --module nodenext --target es2023"
    options += " --experimentalDecorators"
    tsc = [NODE, "node_modules/typescript/bin/tsc", *options.split(), "types.ts"]
    assert Shop(cluster, "express", "types").run(tsc) == (0, "")


@pytest.mark.parametrize("form", ["ruby", "sql"])
@pytest.mark.parametrize("library", VARIANTS["rails"])
def test_rails_schema_dump(cluster, library, form, tmp_path):
    shop = Shop(cluster, "rails", library, f"_{form}")
    copy = f"{shop.database}_loaded"
    shop.sql.execute(
        """
        CREATE TABLE "Events" (key idemkey NOT NULL UNIQUE, keys idemkey[]);
        SELECT idemkey.protect('"Events"', 'warn', exempt_roles => '{shop}');
        SELECT idemkey.set_policy('it''s #{1}', key_prefixes => '{"a,b"}', owner => '');
        SELECT idemkey.set_policy('!first', lease => '1.5 s', frozen => true);
        SELECT idemkey.set_policy('*', retention => '3 days', frozen => true);
        """
    )
    cluster.connect().execute(f"CREATE DATABASE {copy} OWNER shop")
    environment = {
        "FORMAT": form,
        "SCHEMA": str(tmp_path / "schema"),
        "RAILS_ENV": "test",
    }
    assert shop.run(["rake", "db:schema:dump"], **environment)[0] == 0
    environment["PGDATABASE"] = copy
    assert shop.run(["rake", "db:schema:load"], **environment)[0] == 0

    loaded = cluster.connect(copy)
    for query, count in {
        "SELECT p::text FROM idemkey.policy AS p": 3,
        "SELECT p::text FROM idemkey.protected_tables AS p": 2,
        """SELECT attname, atttypid::regtype::text, attnotnull FROM pg_attribute
            WHERE attrelid = '"Events"'::regclass AND attnum > 0""": 2,
    }.items():
        rows = sorted(shop.sql.execute(query))
        assert sorted(loaded.execute(query)) == rows and len(rows) == count
