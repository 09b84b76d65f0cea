"""Each application's own tests, and Rails' schema dumps."""

import re

import pytest

from cluster import IS_PORTABLE
from shop import APPS, PYTHON, Shop

RBS_CHECKS = {
    "RAILS_ENV": "test",
    "RUBYOPT": "-rrbs/test/setup",
    "RBS_TEST_TARGET": "PgIdemkey,PgIdemkey::*",
    "RBS_TEST_OPT": f"-I{APPS / 'sig'}",
    "RBS_TEST_LOGLEVEL": "error",
}
SUITES = {
    "node": ("express", "node --test --test-concurrency=1", r"# pass [1-9]", {}),
    "django": ("django", "python manage.py test", r"Ran [1-9]", {}),
    "python": ("django", "python -m unittest once_tests", r"Ran [1-9]", {}),
    "rails": ("rails", "ruby test/orders_test.rb", r"\b[1-9]\d* runs", RBS_CHECKS),
}


@pytest.mark.parametrize("name", SUITES)
def test_suite(cluster, name):
    framework, command, ran_some, environment = SUITES[name]
    command = command.replace("python", PYTHON).replace(
        "node", "node --test-reporter=tap"
    )
    shop = Shop(cluster, framework, name)
    status, output = shop.run(["sh", "-c", f"{command} 2>&1"], **environment)
    assert status == 0 and re.search(ran_some, output)


@pytest.mark.parametrize("form", ["ruby", "sql"])
def test_rails_schema_dump(cluster, form, tmp_path):
    if IS_PORTABLE and form == "ruby":
        pytest.skip("schema.rb cannot hold the portable edition")
    shop = Shop(cluster, "rails", form)
    shop.sql.execute(
        """
        CREATE TABLE "Events" (key idemkey NOT NULL UNIQUE, keys idemkey[]);
        SELECT idemkey.protect('"Events"', 'warn', exempt_roles => '{shop}');
        SELECT idemkey.set_policy('it''s #{1}', key_prefixes => '{"a,b"}', owner => '');
        SELECT idemkey.set_policy('!first', lease => '1.5 s', frozen => true);
        SELECT idemkey.set_policy('*', retention => '3 days', frozen => true);
        """
    )
    cluster.connect().execute(f"CREATE DATABASE loaded_{form} OWNER shop")
    environment = {
        "FORMAT": form,
        "SCHEMA": str(tmp_path / "schema"),
        "RAILS_ENV": "test",
    }
    assert shop.run(["rake", "db:schema:dump"], **environment)[0] == 0
    environment["PGDATABASE"] = f"loaded_{form}"
    assert shop.run(["rake", "db:schema:load"], **environment)[0] == 0

    loaded = cluster.connect(f"loaded_{form}")
    for query, count in {
        "SELECT p::text FROM idemkey.policy AS p": 3,
        "SELECT p::text FROM idemkey.protected_tables AS p": 2,
        """SELECT attname, atttypid::regtype::text, attnotnull FROM pg_attribute
            WHERE attrelid = '"Events"'::regclass AND attnum > 0""": 2,
    }.items():
        rows = sorted(shop.sql.execute(query))
        assert sorted(loaded.execute(query)) == rows and len(rows) == count
