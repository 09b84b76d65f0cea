"""A fix that has SQL ends with the same rows and schema as its statement."""

import re

import psycopg
import pytest

from blocking.generator import script
from blocking.observer import observe
from blocking.server import COUNT, RESET, generated_cases, lint, open_session
from blocking.snapshot import differences, snapshot

STATEMENT = re.compile(r"(?s)\S(?:(\$\w*\$).*?\1|'[^']*'|[^;])*;")

# The fix of these goes beside the statement, and not in its place.
ADDITIONS = {"lock-timeout", "key-without-unique", "frozen-default", "narrow-sequence"}

OWN_BACKFILL = re.compile("give it a value in every old row|and backfill it")

# 2,500 rows make three batches.
SCHEMA = """
    CREATE TYPE size AS ENUM ('small', 'large');
    CREATE TABLE depot (id int PRIMARY KEY, code text NOT NULL UNIQUE, rate numeric);
    CREATE TABLE crate (
        id int PRIMARY KEY, depot_id int REFERENCES depot, pos int, note text,
        label varchar(20) NOT NULL DEFAULT 'none', weight int NOT NULL,
        serial text UNIQUE,
        size size, "Odd $$ name" text, packed timestamp, town text COLLATE "C");
    CREATE INDEX crate_depot ON crate (depot_id);
    CREATE TABLE pair (a int, b int, v int, PRIMARY KEY (a, b));
    CREATE TABLE heap (v int);
    CREATE TABLE watched (id int PRIMARY KEY, v int, writes int DEFAULT 0);
    CREATE FUNCTION count_write() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN NEW.writes := NEW.writes + 1; RETURN NEW; END';
    CREATE FUNCTION highest() RETURNS int LANGUAGE sql AS 'SELECT max(pos) FROM crate';
    CREATE VIEW placed AS SELECT id, pos FROM crate;
    CREATE TABLE hidden (id int PRIMARY KEY, v int);
    ALTER TABLE hidden ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE TABLE lapsed (id int PRIMARY KEY, v int);
    ALTER TABLE lapsed ADD CHECK (id > 100) NOT VALID;
    CREATE TABLE extra (id int PRIMARY KEY, told int, granted int, counted int);
    COMMENT ON COLUMN extra.told IS 'text';
    GRANT SELECT (granted) ON extra TO PUBLIC;
    CREATE STATISTICS both_of ON id, counted FROM extra;
    CREATE TYPE span AS (low int, high int);
    CREATE TABLE nested (id int PRIMARY KEY, v span);
    INSERT INTO nested VALUES (1, ROW(1, NULL));
    CREATE TABLE log (id int, day int) PARTITION BY RANGE (day);
    CREATE TABLE log_1 PARTITION OF log FOR VALUES FROM (0) TO (10);

    INSERT INTO depot SELECT g, 'd' || g, g / 4.0 FROM generate_series(1, 20) g;
    INSERT INTO crate
    SELECT g, g % 20 + 1, NULL, nullif('n' || g % 3, 'n0'), 'l' || g % 7, g, 's' || g,
        'small', 'o' || g, '2020-01-01'::timestamp + g * interval '1 hour', 't' || g
    FROM generate_series(1, 2500) g;
    INSERT INTO pair SELECT g / 700, g, g FROM generate_series(1, 2500) g;
    INSERT INTO heap SELECT generate_series(1, 50);
    INSERT INTO watched SELECT g, g FROM generate_series(1, 50) g;
    INSERT INTO log SELECT g, g % 10 FROM generate_series(1, 50) g;
    CREATE TRIGGER counted BEFORE UPDATE ON watched
        FOR EACH ROW EXECUTE FUNCTION count_write();
"""

WITH_SQL = [
    "UPDATE crate SET note = 'x' WHERE note IS NULL OR id < 0 -- why",
    "UPDATE crate AS c SET note = d.code FROM depot d WHERE d.id = c.depot_id",
    "UPDATE crate SET pos = (SELECT count(*) FROM depot WHERE id < depot_id)",
    "UPDATE pair SET v = a + b",
    "UPDATE watched SET v = 1",
    "UPDATE crate SET weight = weight * 2 WHERE id = 7",
    "INSERT INTO heap VALUES (1)",
    "INSERT INTO heap SELECT id FROM depot",
    "ALTER TABLE crate RENAME note TO remark",
    "ALTER TABLE crate RENAME label TO title",
    "ALTER TABLE crate RENAME weight TO grams",
    'ALTER TABLE crate RENAME "Odd $$ name" TO "a$$b"',
    "ALTER TABLE crate ALTER weight TYPE bigint",
    "ALTER TABLE crate ALTER weight TYPE numeric(10, 2) USING weight / 1000.0",
    "ALTER TABLE crate ALTER label TYPE varchar(5)",
    "ALTER TABLE crate ALTER packed TYPE timestamptz",
    "ALTER TABLE crate ALTER size TYPE text",
    "ALTER TABLE crate ALTER town SET NOT NULL",
    "ALTER TABLE nested ALTER v SET NOT NULL",
    "ALTER TABLE crate ADD number bigserial",
    "ALTER TABLE crate ADD number serial",
    "ALTER TABLE crate ADD token uuid NOT NULL DEFAULT gen_random_uuid() UNIQUE",
    "ALTER TABLE crate ADD CHECK (weight > 0)",
    "ALTER TABLE crate DROP note",
    "ALTER TABLE heap RENAME TO pile",
    "CREATE INDEX ON crate (lower(note)) WHERE pos IS NULL",
    "CREATE INDEX IF NOT EXISTS crate_pos ON crate (pos)",
    "CREATE INDEX log_id ON log (id)",
    "DROP INDEX crate_depot",
    "DROP TABLE heap",
]

WITH_ADVICE = [
    """UPDATE crate SET pos = r.n FROM (SELECT id, row_number() OVER (ORDER BY id) n
       FROM crate WHERE pos IS NULL) r WHERE r.id = crate.id""",
    "UPDATE crate SET pos = (SELECT count(*) FROM crate WHERE pos IS NULL)",
    "UPDATE crate SET pos = (SELECT count(pos) FROM placed)",
    "UPDATE crate SET pos = coalesce(highest(), 0) + 1 WHERE pos IS NULL",
    "UPDATE crate SET packed = now()",
    "UPDATE crate SET serial = 's' || (2501 - id)",
    """WITH gone AS (DELETE FROM heap RETURNING v)
       UPDATE crate SET pos = (SELECT count(*) FROM gone)""",
    "UPDATE heap SET v = 0",
    "ALTER TABLE crate RENAME serial TO barcode",
    "ALTER TABLE crate RENAME depot_id TO home_id",
    "ALTER TABLE crate RENAME pos TO place",
    "ALTER TABLE crate RENAME town TO city",
    "ALTER TABLE depot RENAME id TO number",
    "ALTER TABLE depot ALTER id TYPE bigint",
    "ALTER TABLE depot ALTER code TYPE varchar(9)",
    "ALTER TABLE watched ALTER v TYPE bigint",
    "ALTER TABLE heap ALTER v TYPE bigint",
    "ALTER TABLE hidden ALTER v TYPE bigint",
    "ALTER TABLE lapsed RENAME v TO w",
    "ALTER TABLE extra RENAME told TO w",
    "ALTER TABLE extra RENAME granted TO w",
    "ALTER TABLE extra RENAME counted TO w",
    "ALTER TABLE IF EXISTS absent ADD CHECK (v > 0)",
    "CREATE INDEX crate_depot ON heap (v)",
    "DO $$ BEGIN IF false THEN CREATE INDEX i ON crate (pos); END IF; END $$",
]


@pytest.fixture(scope="module")
def session(start_module_cluster):
    return open_session(start_module_cluster)


def statements_of(deploy):
    return [match[0] for match in STATEMENT.finditer(re.sub(r"(?m)^--.*", "", deploy))]


def fixes_of(session, statement, history=""):
    """Each fix that has SQL to take the statement's place, with its hazard."""
    return [
        (finding.hazard, finding.fix)
        for finding in lint(session, statement + "\n;", history=history)
        if finding.rule not in ADDITIONS and statements_of(finding.fix)
    ]


def install(session, schema):
    session.execute(RESET)
    session.execute(schema)


def after_statement(session, statement):
    with session.transaction(force_rollback=True):
        session.execute(statement)
        return snapshot(session)


def run_deploy(session, deploy):
    """Runs one deploy of a fix, and gives the statements that stopped writers."""
    statements = statements_of(deploy)
    if "-- idemkey: no-transaction" in deploy:
        for statement in statements:
            session.execute(statement)
        return []
    observations = observe(session, statements, commit=True)
    return [text for text, seen in zip(statements, observations) if seen.blocks]


def faults(session, schema, statement, hazard, fix):
    """Runs a fix on the installed schema, and yields what is wrong with it."""
    fix = re.sub("-- Turn the runner's .*", "-- idemkey: no-transaction", fix)
    deploys = re.split(r"(?m)^(?=-- deploy (?!1:)\d+:)", fix)
    if hazard == "blocking":
        for finding in lint(session, *deploys):
            if finding.severity != "low" and finding.rule != "changed-cascade":
                yield f"{finding.file}:{finding.line} {finding.rule}: {finding.message}"
    try:
        for deploy in deploys:
            # What follows a backfill that is left to the user cannot run without it.
            if OWN_BACKFILL.search(deploy):
                return
            blocked = run_deploy(session, deploy)
            yield from (f"blocks: {text}" for text in blocked if hazard == "blocking")
    except psycopg.DatabaseError as error:
        yield f"fails: {error}"
        return

    got = snapshot(session)
    install(session, schema)
    wanted = after_statement(session, statement)
    if differences(wanted, wanted, got):
        yield from differences(wanted, after_statement(session, statement), got)


@pytest.mark.parametrize("statement", WITH_SQL)
def test_fix_does_what_its_statement_does(session, statement):
    session.execute(RESET)
    from_file = fixes_of(session, statement, history=SCHEMA)
    session.execute(SCHEMA)
    fixes = dict.fromkeys(fixes_of(session, statement) + from_file)
    assert from_file
    for hazard, fix in fixes:
        install(session, SCHEMA)
        assert list(faults(session, SCHEMA, statement, hazard, fix)) == [], fix


def test_advice_where_sql_could_differ(session):
    for history in SCHEMA, "":
        install(session, "" if history else SCHEMA)
        for statement in WITH_ADVICE:
            findings = lint(session, statement, history=history)
            assert any(finding.severity != "low" for finding in findings), statement
            fixes = fixes_of(session, statement, history)
            assert [fix for hazard, fix in fixes if hazard != "rerun"] == []


@pytest.mark.parametrize(
    "statement, probe",
    [
        (
            "ALTER TABLE t ALTER at SET DEFAULT 'now()'",
            "INSERT INTO t DEFAULT VALUES RETURNING at = now()",
        ),
        (
            "ALTER TABLE t ALTER id TYPE bigint",
            "SELECT max_value > 2 ^ 31 FROM pg_sequences"
            " WHERE sequencename = 't_id_seq'",
        ),
    ],
)
def test_added_fix_mends_its_statement(session, statement, probe):
    install(session, "CREATE TABLE t (id serial, at timestamptz)")
    (fix,) = [f.fix for f in lint(session, statement) if f.hazard == "integrity"]
    session.execute(statement)
    assert not session.execute(probe).fetchone()[0]
    session.execute(fix)
    assert session.execute(probe).fetchone()[0]


def test_comparison_sees_a_harmful_fix(session):
    """The numbering starts again in each batch."""
    statement = WITH_ADVICE[0]
    batches = f"{statement} AND crate.id <= 1000; {statement};"
    install(session, SCHEMA)
    assert list(faults(session, SCHEMA, statement, "phase", batches)) == [
        "changes the values of crate.pos"
    ]


def test_generated_fixes(session):
    tried = 0
    wrong = []
    for case in generated_cases(COUNT):
        schema, statement = script(case.schema), case.migration[0]
        session.execute(RESET)
        if not fixes_of(session, statement, history=schema):
            continue
        try:
            session.execute(schema)
            observe(session, [statement])
        except psycopg.DatabaseError:
            continue
        for hazard, fix in fixes_of(session, statement):
            tried += 1
            install(session, schema)
            if found := list(faults(session, schema, statement, hazard, fix)):
                wrong.append("\n".join([f"{case}-- fix", fix, *found, ""]))
    assert not wrong, f"{len(wrong)} of {tried} fixes\n" + "\n".join(wrong)
    assert tried > COUNT / 10
