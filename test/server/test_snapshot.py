"""idemkey snapshot, and what lint and check do with a snapshot or a dump."""

import datetime
import re
import zlib

import pytest

from command import CREATE, DROP
from reported import FOLDER

INDEX = "CREATE INDEX by_name ON account (name);\n"
POISON = "SELECT 1 / 0;\n"
SECRETS = """
    CREATE USER MAPPING FOR PUBLIC SERVER bank OPTIONS (password 'secret-mapping');
    CREATE VIEW remote AS SELECT * FROM
        dblink('host=bank password=secret-key user=me', 'SELECT 1') AS t (n int);
    CREATE FUNCTION call() RETURNS text LANGUAGE plpgsql AS $$ BEGIN
        PERFORM dblink_connect('postgres://me:a/secret-uri@bank/db');
        PERFORM dblink_connect('dbname=db password=''secret quoted''');
        PERFORM dblink_connect('host=' || name || ' password=secret-joined');
        PERFORM run('PGPASSWORD=secret-shell psql', 'Server=bank;Pwd=secret-odbc');
        ALTER ROLE reader PASSWORD 'secret-keyword';
        ALTER ROLE reader PASSWORD E'secret-escaped';
        ALTER ROLE reader PASSWORD $p$secret-dollars$p$;
        UPDATE login SET password = crypt(password) WHERE user = 1 AND password = x;
        RETURN '{"Authorization": "Bearer secret-token-0123456789"}';
    END $$;
    ALTER FUNCTION call SET app.jwt_key = 'secret-attached';
    CREATE TYPE hint AS ENUM ('password=a', 'http://bank:80/@me');
    ALTER DATABASE shop SET app.key = 'secret-setting';
    INSERT INTO "Shop".note VALUES (1, 'secret-row');
"""


@pytest.fixture(scope="module")
def cluster(start_module_cluster):
    cluster = start_module_cluster(
        autovacuum="off", max_locks_per_transaction=10, max_connections=9
    )
    cluster.connect().execute(
        "CREATE ROLE ci LOGIN; ALTER ROLE ci SET default_transaction_read_only = on"
    )
    return cluster


class Production:
    """A new database, and a project that has its snapshot."""

    def __init__(self, cluster, project):
        self.cluster, self.project = cluster, project
        self.session = self.create("shop")

    def create(self, name):
        admin = self.cluster.connect()
        admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
        admin.execute(f"CREATE DATABASE {name}")
        admin.close()
        return self.cluster.connect(name)

    def snapshot(self, sql="", user="postgres"):
        self.session.execute(sql or "SELECT")
        db = f"--db=host={self.cluster.home} port=5432 dbname=shop user={user}"
        done = self.project.run("snapshot", db)
        assert done.returncode == 0, done.stderr
        self.project.write({"snapshot.sql": done.stdout})
        self.warnings = done.stderr
        return done.stdout

    def dump(self, name, *flags):
        text = self.cluster.run("pg_dump", "--schema-only", *flags, name)
        return re.sub(r"(?m)^\\(un)?restrict.*", "", text)

    def check(self, files, *flags):
        self.project.write({f"db/{name}": text for name, text in files.items()})
        rows = self.project.check(
            "--schema=snapshot.sql", "--exclude=locking", *flags, "db"
        )
        return [(row["file"][3:], row["rule"], row["severity"]) for row in rows]


@pytest.fixture
def production(cluster, project):
    production = Production(cluster, project)
    yield production
    production.session.close()


def test_every_kind_of_object_as_a_role_with_no_grants(production):
    production.session.execute((FOLDER / "every-object.sql").read_text())
    text = production.snapshot(user="ci")
    assert text == production.snapshot()
    copy = production.create("copy")
    copy.execute(text)
    copy.close()
    # How pg_dump breaks a cycle of dependencies varies with the OIDs.
    theirs, ours = (
        set(re.findall(r"(?m)^[^-\n]*[^-,;\n]", production.dump(name)))
        for name in ("shop", "copy")
    )
    assert {
        line for line in theirs ^ ours if not re.search("NULL::|VIEW", line)
    } == set()

    change = 'ALTER TABLE "Shop"."Order" DROP email CASCADE;'
    assert ("1.sql", "drop-column", "high") in production.check({"1.sql": change})
    assert "does not apply" not in production.project.warnings

    text = production.snapshot(SECRETS)
    assert "secret" not in text
    assert "('password=a', 'http://bank:80/@me')" in text
    assert "SET password = crypt(password) WHERE user = 1 AND password = x" in text


def test_more_views_than_the_server_has_locks(production):
    for n in range(2500):
        production.session.execute(f"CREATE VIEW v{n} AS SELECT {n}")
    assert production.snapshot().count("CREATE VIEW") == 2500


def test_the_order_of_creation_does_not_show(production):
    tables = [f"CREATE TABLE {name} (id serial PRIMARY KEY);" for name in "abc"]
    first = production.snapshot("".join(tables))
    assert first == production.snapshot("DROP TABLE a, b, c;" + "".join(tables[::-1]))


def test_the_databases_search_path(production):
    production.session.execute(
        'CREATE SCHEMA "App"; SET search_path = "App";'
        + CREATE
        + 'ALTER DATABASE shop SET search_path = "App", public'
    )
    production.snapshot(user="ci")
    assert production.check({"1.sql": "ALTER TABLE account ADD a int;"}) == []


@pytest.mark.parametrize(
    "history, severity",
    [
        ("", "low"),
        ("{fill}(1, 9)", "low"),
        ("{fill}(1, 900); ANALYZE", "low"),
        ("{fill}(1, 1000); ANALYZE", "high"),
        ("{fill}(1, 5000)", "high"),
        ("{fill}(1, 3); ANALYZE; {fill}(4, 5000)", "high"),
    ],
)
def test_small_rows(production, history, severity):
    fill = "INSERT INTO account SELECT generate_series"
    production.snapshot(CREATE + history.format(fill=fill), user="ci")
    found = production.check({"1.sql": INDEX}, "--small-rows=1000")
    assert found == [("1.sql", "blocking-index", severity)]


def test_sizes_in_findings(production, project):
    production.snapshot(
        CREATE + "INSERT INTO account SELECT generate_series(1, 500); ANALYZE"
    )
    rows = project.rows("--schema=snapshot.sql", "-", stdin=INDEX)
    assert "table account (about 500 rows, 24 kB)" in rows[0]["message"]


@pytest.mark.parametrize(
    "sql, rule",
    [
        ("CREATE INDEX far_pkey ON account (id);", "fails-to-apply"),
        ("DROP TYPE mood;", "fails-to-apply"),
        ("DROP TABLE account;", "fails-to-apply"),
        ("UPDATE log SET n = 0;", "applies-twice"),
        ("ALTER TABLE account DROP note;", "fails-to-apply"),
        ("SELECT wipe();", None),
    ],
)
def test_a_file_meets_the_objects_that_it_does_not_name(production, sql, rule):
    production.snapshot(
        CREATE
        + """CREATE TYPE mood AS ENUM ('calm');
        CREATE TABLE far (id int PRIMARY KEY, mood mood, n int);
        CREATE TABLE child (id int REFERENCES account);
        CREATE MATERIALIZED VIEW notes AS SELECT note FROM account;
        CREATE TABLE log (n int);
        CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN UPDATE far SET n = n + 1; RETURN NULL; END';
        CREATE TRIGGER bump AFTER UPDATE ON log EXECUTE FUNCTION bump();
        CREATE TABLE part_1 (n int);
        CREATE FUNCTION wipe() RETURNS void LANGUAGE plpgsql
            AS $$BEGIN EXECUTE 'TRUNCATE part_' || 1; END$$"""
    )
    rules = [rule for _, rule, _ in production.check({"1.sql": sql})]
    assert rule in rules if rule else rules == []


def test_a_refresh_is_as_long_as_what_it_reads(production):
    production.snapshot(
        CREATE + "INSERT INTO account SELECT generate_series(1, 500);"
        "CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM account; ANALYZE"
    )
    files = {"1.sql": "REFRESH MATERIALIZED VIEW total;"}
    for rows, severity in [(100, "high"), (1000, "low")]:
        found = production.check(files, f"--small-rows={rows}")
        assert found == [("1.sql", "table-rewrite", severity)]


def liquibase(sql):
    return f"--liquibase formatted sql\n--changeset me:1\n{sql}"


# A version table that has the first two files, and the form of a file
RUNNERS = {
    "flyway": (
        "flyway_schema_history AS SELECT * FROM (VALUES (1, '01', 'SQL', true),"
        " (2, '2.0', 'SQL', true), (3, '3', 'SQL', false))"
        " v (installed_rank, version, type, success), abs(0) script, abs(0) checksum",
        "V{}__a.sql",
        str,
    ),
    "flyway baseline": (
        "history AS SELECT 1 installed_rank, '2' AS version, 'BASELINE' AS type,"
        " true success, '' script, 0 checksum",
        "V{}__a.sql",
        str,
    ),
    "goose": (
        "goose_db_version AS SELECT *, now() tstamp FROM (VALUES (1, 0, true),"
        " (2, 1, true), (3, 2, true), (4, 3, true), (5, 3, false))"
        " v (id, version_id, is_applied)",
        "00{}_a.sql",
        "-- +goose Up\n{}".format,
    ),
    "golang-migrate": (
        "schema_migrations AS SELECT 2 AS version, false dirty",
        "{}_a.up.sql",
        str,
    ),
    "dbmate": (
        "schema_migrations AS SELECT unnest('{1,2}'::text[]) AS version",
        "{}_a.sql",
        "-- migrate:up\n{}-- migrate:down\n".format,
    ),
    "prisma": (
        "_prisma_migrations AS SELECT n || '_a' migration_name, 'secret' logs,"
        " nullif(n, 3) finished_at, NULL rolled_back_at FROM generate_series(1, 3) n",
        "{}_a/migration.sql",
        str,
    ),
    "diesel": (
        "__diesel_schema_migrations AS"
        " SELECT unnest('{202701,202702}'::text[]) AS version, 0 run_on",
        "2027-0{}_a/up.sql",
        str,
    ),
    "sqlx": (
        "_sqlx_migrations AS SELECT generate_series(1, 2) AS version, 0 installed_on,"
        " true success, 0 checksum",
        "{}_a.sql",
        str,
    ),
    "sql-migrate": (
        "gorp_migrations AS SELECT generate_series(1, 2) || '_a.sql' id, 0 applied_at",
        "{}_a.sql",
        "-- +migrate Up\n{}".format,
    ),
    "node-pg-migrate": (
        "pgmigrations AS SELECT n id, n || '_a' AS name, 0 run_on"
        " FROM generate_series(1, 2) n",
        "{}_a.sql",
        "-- Up Migration\n{}".format,
    ),
    "tern": ("schema_version AS SELECT 2 AS version", "00{}_a.sql", str),
    "atlas": (
        "atlas_schema_revisions AS"
        " SELECT '2' AS version, 1 applied, 1 total, '' operator_version",
        "{}_a.sql",
        "-- atlas:nolint\n{}".format,
    ),
    "liquibase": (
        "databasechangelog AS SELECT '1' id, 'me' author, n orderexecuted,"
        " 'db/' || n || '.sql' filename FROM generate_series(1, 2) n",
        "{}.sql",
        liquibase,
    ),
}


@pytest.mark.parametrize("table, name, form", RUNNERS.values(), ids=RUNNERS)
def test_applied_files_are_not_replayed(production, table, name, form):
    assert "secret" not in production.snapshot(f"{CREATE} CREATE TABLE {table}")
    files = {
        name.format(n): form(sql) for n, sql in enumerate([POISON] * 2 + [DROP], 1)
    }
    assert production.check(files) == [(name.format(3), "drop-column", "high")]
    assert "warning" not in production.project.warnings


@pytest.mark.parametrize("row", ["99, false", "1, true"], ids=["unknown", "dirty"])
def test_a_last_version_that_vouches_for_nothing(production, row):
    production.snapshot(
        f"{CREATE} CREATE TABLE schema_migrations (version, dirty) AS SELECT {row}"
    )
    assert production.check({"1_a.up.sql": DROP})[0][1] == "drop-column"
    assert "warning" in production.project.warnings


def test_one_note_does_not_serve_two_folders(production, project):
    table, name, form = RUNNERS["dbmate"]
    production.snapshot(f"{CREATE} CREATE TABLE {table}")
    files = {"a/1_a.sql": form(POISON), "b/1_b.sql": form(DROP)}
    assert production.check(files) == [("b/1_b.sql", "drop-column", "high")]


def test_flyway_knows_the_title_that_it_applied(production):
    production.snapshot(
        "CREATE TABLE history AS SELECT 1 installed_rank, '1' AS version,"
        " 'SQL' AS type, true success, 'V1__a.sql' script, 0 checksum"
    )
    found = production.check({"V1__b.sql": DROP})
    assert found == [("V1__b.sql", "edited-migration", "high")]


def test_files_with_no_version_are_checked(production, project):
    production.snapshot(f"{CREATE} CREATE TABLE {RUNNERS['goose'][0]}")
    assert production.check({"drop.sql": DROP}) == [("drop.sql", "drop-column", "high")]
    done = project.lint("--schema=snapshot.sql", "-", stdin="-- +goose Up\n" + DROP)
    assert "[drop-column]" in done.stdout
    assert '"<stdin>" is goose, because of its markers' in done.stderr


def test_drizzle_skips_an_entry_below_the_last_applied(production):
    production.snapshot(
        "CREATE SCHEMA drizzle; CREATE TABLE drizzle.__drizzle_migrations AS"
        " SELECT 1 id, '' hash, 20 created_at"
    )
    entries = [{"tag": "0_a", "when": 20}, {"tag": "1_b", "when": 10}]
    files = {
        "0_a.sql": POISON,
        "1_b.sql": "",
        "meta/_journal.json": {"entries": entries},
    }
    assert production.check(files) == [("1_b.sql", "out-of-order", "high")]


def test_a_repeatable_file_runs_when_its_checksum_changes(production):
    checksum = zlib.crc32(DROP.strip().encode())
    production.snapshot(
        CREATE + "CREATE TABLE history AS SELECT 1 installed_rank, NULL AS version,"
        " 'SQL' AS type, true success, 'R__a.sql' script,"
        f" {checksum}::bit(32)::int checksum"
    )
    assert production.check({"R__a.sql": DROP.replace("\n", "\r\n")}) == []
    assert production.check({"R__a.sql": " " + DROP}) != []


def test_a_changelog_that_is_partly_applied(production):
    production.snapshot(f"{CREATE} CREATE TABLE {RUNNERS['liquibase'][0]}")
    files = {"1.sql": liquibase(POISON) + "--changeset me:2\n" + DROP}
    assert production.check(files) == [("1.sql", "drop-column", "high")]


def test_with_since(production, project):
    """The snapshot is behind the revision, and then ahead of it."""
    production.snapshot(f"{CREATE} CREATE TABLE {RUNNERS['golang-migrate'][0]}")
    add = "ALTER TABLE account ADD a int;"
    project.write({"db/1_a.up.sql": POISON})
    project.commit()
    project.git("tag", "old")
    project.write({"db/2_a.up.sql": POISON, "db/3_a.up.sql": add})
    project.commit()

    found = production.check({"4_a.up.sql": add}, "--since=HEAD")
    assert found == [("4_a.up.sql", "fails-to-apply", "high")]
    found = production.check({"4_a.up.sql": "", "0_a.up.sql": ""}, "--since=old")
    assert found == [
        ("2_a.up.sql", "not-analysed", "low"),
        ("0_a.up.sql", "out-of-order", "high"),
    ]


def test_a_version_table_that_the_role_may_not_read(production, project):
    table = RUNNERS["golang-migrate"][0]
    production.snapshot(f"{CREATE} CREATE TABLE {table}", user="ci")
    assert "lacks the versions in public.schema_migrations" in production.warnings
    project.write({"db/1_a.up.sql": POISON})
    project.commit()
    found = production.check({"2_a.up.sql": DROP}, "--since=HEAD")
    assert found == [("2_a.up.sql", "drop-column", "high")]
    assert "does not say which files" in project.warnings
    assert "does not apply" not in project.warnings


def test_an_old_or_damaged_snapshot(production, project):
    text = production.snapshot(CREATE)

    def lint(changed):
        project.write({"snapshot.sql": changed})
        return project.lint("--schema=snapshot.sql", "-", stdin="SELECT 1")

    assert lint("\ufeff" + text.replace("\n", "\r\n")).stderr == ""
    (today,) = re.findall(r'date: "(.*)"', text)
    earlier = datetime.date.fromisoformat(today) - datetime.timedelta(days=45)
    assert "is 45 days old" in lint(text.replace(today, str(earlier))).stderr
    for damaged, cause in [
        (text[:-40], "cut short"),
        (text.replace('"rows"', "rows"), ":3: this line of the snapshot is damaged"),
        (text.replace("-- date", "<<<<<<< HEAD\n-- date"), "merge conflict"),
    ]:
        assert (lint(damaged).returncode, cause in lint(damaged).stderr) == (2, True)


@pytest.mark.parametrize("arguments", [[], ["--db=x", "path"], ["--db=x", "--since=y"]])
def test_usage(project, arguments):
    done = project.run("snapshot", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert "snapshot" in done.stderr


# What pg_dump 17 and 18 add
LATER = """
SET transaction_timeout = 0;
GRANT SELECT,MAINTAIN,UPDATE ON TABLE public.account TO PUBLIC;
SELECT * FROM pg_catalog.pg_restore_relation_stats('version', '180000'::integer,
    'schemaname', 'public', 'relname', 'account', 'relpages', '1'::integer,
    'reltuples', '7'::real);
"""


@pytest.mark.parametrize(
    "flags", ["", "--clean", "--clean --if-exists", "--create", "--clean --create"]
)
def test_dumps(production, project, flags):
    production.session.execute(
        "CREATE SCHEMA app; CREATE TABLE app.pin (id serial PRIMARY KEY);"
        "CREATE TABLE schema_migrations ();"
        + CREATE
        + "CREATE VIEW notes AS SELECT note FROM account"
    )
    project.write({"snapshot.sql": production.dump("shop", *flags.split()) + LATER})
    assert production.check({"1.sql": INDEX, "2.sql": DROP}, "--small-rows=9") == [
        ("1.sql", "blocking-index", "low"),
        ("2.sql", "drop-column", "high"),
        ("2.sql", "fails-to-apply", "high"),
    ]
    assert "warning" not in project.warnings


def test_a_new_file_that_a_command_finds_applied(production, project):
    production.snapshot(f"{CREATE} CREATE TABLE {RUNNERS['golang-migrate'][0]}")
    project.write({"db/1_a.sql": POISON})
    project.commit()
    command = """psql -Xq -c 'ALTER TABLE account ADD a int' \
        -c 'UPDATE schema_migrations SET version = 3'"""
    files = {"2_a.sql": POISON, "3_a.sql": "ALTER TABLE account ADD a int;"}
    found = production.check(files, "--since=HEAD", "--run", command)
    assert found == [("2_a.sql", "not-analysed", "low")]


def test_a_standby_lacks_only_unlogged_sizes(production, project, start_cluster):
    text = production.snapshot(f"{CREATE} CREATE UNLOGGED TABLE cache (id int)")
    standby = start_cluster(standby_of=production.cluster)
    standby.wait_for_replay_of(production.cluster)
    db = f"--db=host={standby.home} port=5432 dbname=shop user=ci"
    done = project.run("snapshot", db)
    known, count = re.subn(r'-- size: .*"cache".*\n', "", text)
    assert (done.stdout, done.stderr, count) == (known, "", 1)
