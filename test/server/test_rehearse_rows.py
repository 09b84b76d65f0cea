"""The rows that a rehearsal makes up."""

import pytest

TYPES = """
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN code AS varchar(5) NOT NULL CHECK (VALUE ~ '^[A-Z]{2}-\\d+$');
CREATE EXTENSION hstore; CREATE EXTENSION ltree; CREATE EXTENSION btree_gist;
"""
COLUMNS = (
    "smallint, numeric(3,2), real, money, char(1), name, bytea, uuid, json, jsonb,"
    " xml, date, time, timetz, timestamp(0), interval, inet, cidr, macaddr, bit(3),"
    " varbit, point, box, circle, line, polygon, tsvector, tsquery, pg_lsn, jsonpath,"
    " int[], mood[], pair, code, daterange, int4multirange, hstore, ltree"
).split(", ")
PARENTS = [f"p{n}" for n in range(15)]

# Each is a table that is hard to fill, under its name.
TABLES = {
    "types": "(" + ", ".join(f"c{n} {t} NOT NULL" for n, t in enumerate(COLUMNS)) + ")",
    "bounds": "(a int NOT NULL CHECK (a BETWEEN 900 AND 903), b numeric NOT NULL"
    " CHECK (b < -0.5), c date NOT NULL CHECK (c > '2050-06-01'),"
    " d float8 NOT NULL CHECK (d >= 0 AND d <= 1))",
    "texts": "(a text NOT NULL UNIQUE CHECK (length(a) = 12), b text NOT NULL CHECK"
    " (b LIKE 'x\\_%'), c text NOT NULL CHECK (c = lower(c)), d text NOT NULL"
    " CHECK (d ~* '^(\\+|00)[1-9][0-9]{7,14}$'),"
    " e text NOT NULL CHECK (e IN ('p', 'q')))",
    "relations": "(a int NOT NULL, b int NOT NULL, c text, d text, CHECK (a > b),"
    " CHECK (num_nonnulls(c, d) = 1))",
    "documents": "(a jsonb NOT NULL CHECK (jsonb_typeof(a) = 'array'),"
    " b jsonb NOT NULL CHECK (b ? 'k' AND b ->> 'type' = 'card'))",
    "booking": "(room int NOT NULL, during tsrange NOT NULL,"
    " EXCLUDE USING gist (room WITH =, during WITH &&))",
    "tree": "(id int PRIMARY KEY, up int NOT NULL REFERENCES tree)",
    "hen": "(id uuid PRIMARY KEY, egg text NOT NULL UNIQUE);"
    "CREATE TABLE egg (id text PRIMARY KEY, hen uuid NOT NULL REFERENCES hen);"
    "ALTER TABLE hen ADD FOREIGN KEY (egg) REFERENCES egg DEFERRABLE",
    "line": "(shop int NOT NULL, cart int NOT NULL, item int NOT NULL);"
    "CREATE TABLE cart (shop int, id int, PRIMARY KEY (shop, id));"
    "CREATE TABLE item (shop int, id int, PRIMARY KEY (shop, id));"
    "ALTER TABLE line ADD FOREIGN KEY (shop, cart) REFERENCES cart,"
    " ADD FOREIGN KEY (shop, item) REFERENCES item",
    "follow": "(a int REFERENCES tree, b int REFERENCES tree, PRIMARY KEY (a, b),"
    " CHECK (a <> b))",
    "log": f"(kind mood NOT NULL, {' int REFERENCES tree, '.join(PARENTS)} int,"
    f" CHECK (num_nonnulls({', '.join(PARENTS)}) = 1),"
    " CHECK ((kind = 'ok') = (p0 IS NULL)))",
    "event": "(at timestamptz NOT NULL, region text NOT NULL) PARTITION BY RANGE (at);"
    "CREATE TABLE day PARTITION OF event FOR VALUES FROM ('2033-03-03')"
    " TO ('2033-03-04') PARTITION BY LIST (region);"
    "CREATE TABLE day_eu PARTITION OF day FOR VALUES IN ('eu')",
}


@pytest.fixture
def rehearse(project):
    def run(schema, migration):
        project.write({"schema.sql": schema, "a.sql": migration})
        return project.outcomes("--schema=schema.sql", "a.sql")

    return run


def test_rows_meet_every_constraint(rehearse):
    schema = TYPES + "".join(f"CREATE TABLE {n} {t};\n" for n, t in TABLES.items())
    counts = "".join(f"ASSERT (SELECT count(*) > 1 FROM {n}), '{n}';" for n in TABLES)

    # Foreign keys are not checked as rows are made, so we add each one again.
    rows = rehearse(
        schema,
        f"""DO $$ DECLARE key record; BEGIN
            IF NOT EXISTS (TABLE tree) THEN RETURN; END IF;
            {counts}
            FOR key IN SELECT * FROM pg_constraint WHERE contype = 'f' LOOP
                EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I, ADD %s',
                    key.conrelid::regclass, key.conname, pg_get_constraintdef(key.oid));
            END LOOP;
            UPDATE texts SET e = 'p';
        END $$""",
    )
    assert [(row["verdict"], "no row" in row["detail"]) for row in rows] == [
        ("applies", False),
        ("no-op", False),
        ("recovers", False),
    ], rows


SHOP = """
CREATE TABLE customer (id bigint PRIMARY KEY, tier text NOT NULL, email text);
CREATE TABLE orders (
    id bigint PRIMARY KEY, customer bigint REFERENCES customer, total numeric(8, 2),
    status text, paid boolean, placed timestamptz, tags text[], data jsonb, contact text
);
"""
CONDITIONS = [
    "id = 123456",
    "customer = 987",
    "total > 5000 AND status = 'void' AND NOT paid AND contact IS NULL",
    "total BETWEEN -10 AND -5",
    "status <> 'open'",
    "status LIKE 'legacy-%'",
    "status ~ '^v\\d+\\.'",
    "status <> trim(status)",
    "split_part(status, '::', 2) = '2'",
    "length(status) > 40",
    "placed > now()",
    "placed < '1999-01-01'",
    "'gift' = ANY (tags)",
    "data ? 'old'",
    "data -> 'card' ->> 'brand' = 'visa' AND (data ->> 'tries')::int > 3",
    "data @> '{\"v\": 1}'",
    "customer IN (SELECT id FROM customer WHERE tier = 'gold')",
    "contact IN (SELECT email FROM customer WHERE email = contact)",
]


def test_conditions_match_some_rows_and_miss_others(rehearse):
    rows = rehearse(
        SHOP,
        "".join(
            f"DO $$BEGIN ASSERT (SELECT count(*) FILTER (WHERE {condition})"
            f" BETWEEN 1 AND count(*) - 1 OR count(*) = 0 FROM orders); END$$;\n"
            for condition in CONDITIONS
        )
        + "DELETE FROM orders",
    )
    assert [row["verdict"] for row in rows] == ["applies", "no-op", "recovers"], rows


def test_rows_are_the_same_in_every_run(rehearse):
    migration = "UPDATE orders SET total = total + 1 WHERE status ~ '[a-z]+'"
    rows = rehearse(SHOP, migration)
    assert rows[1]["verdict"] == "double-applies"
    assert rehearse(SHOP, migration) == rows


def test_table_that_cannot_be_filled_is_named(rehearse):
    rows = rehearse(
        "CREATE TABLE vault (id int PRIMARY KEY CHECK (md5(id::text) = ''));"
        "CREATE TABLE coin (vault int NOT NULL REFERENCES vault, n int);",
        "UPDATE coin SET n = n + 1",
    )
    details = [row["detail"] for row in rows if row["trial"] == "rows"]

    assert details[0].startswith("Table public.vault could not be filled: new row")
    assert details[1].endswith(
        "coin could not be filled: it needs a row of public.vault"
    )
    assert [row["verdict"] for row in rows if row["trial"] == "again"] == [
        "not-exercised"
    ]


def test_later_files_do_not_see_them(project):
    project.write(
        {
            "m/1_a.sql": "CREATE TABLE kind (id serial PRIMARY KEY, name text);"
            "CREATE TABLE thing (kind int REFERENCES kind);",
            "m/2_a.sql": "INSERT INTO kind (name) SELECT 'first'"
            " WHERE NOT EXISTS (SELECT FROM kind WHERE name = 'first')",
            "m/3_a.sql": "SELECT 1 / count(*) FROM kind"
            " WHERE (id, name) = (1, 'first')",
        }
    )
    rows = project.outcomes("m")
    assert [row["verdict"] for row in rows if row["file"] == "m/2_a.sql"] == [
        "applies",
        "no-op",
        "recovers",
    ]
    assert "rows" not in [row["trial"] for row in rows]
