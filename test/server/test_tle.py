"""The portable edition as an extension, which is how pg_tle installs it.

Most tests run twice: with install.sql in the server's extension directory, and with
tle.sql and pg_tle.  The second needs IDEMKEY_EXTRAS, since pg_tle has no package.
"""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

import orders
from cluster import BINDIR, CLUSTERS, PORTABLE
from test_worker import PRELOADED, await_purge, install

SCRIPTS = {path.stem: path.read_text() for path in PORTABLE.glob("*.sql")}
INSTALL, TLE = SCRIPTS["install"], SCRIPTS["tle"]
VERSION = re.search(r"version ([\d.]+),", INSTALL)[1]
RELEASED = (Path(__file__).parent / "released/portable-0.2.0.sql").read_text()

CONTENTS = [
    f"SELECT t::text FROM idemkey.{name} AS t"
    for name in """records progress outbox policies protected_tables audit
    revoked_prefixes namespace""".split()
]
PRIVILEGES = """
    SELECT concat_ws(' ', object, owner::regrole, grantee::regrole, privilege_type)
    FROM (
        SELECT object, owner, acl, CASE WHEN object ~ '^ROUTINE' THEN 'f' ELSE 'r' END
        FROM idemkey.list_members()
        UNION ALL SELECT 'schema', nspowner, nspacl, 'n' FROM pg_namespace
        WHERE nspname = 'idemkey'
        UNION ALL SELECT typname, typowner, typacl, 'T' FROM pg_type
        WHERE typname IN ('idemkey', 'caller')) AS o (object, owner, acl, kind),
    aclexplode(coalesce(acl, acldefault(kind::"char", owner)))"""


def directory(bindir, option):
    return Path(
        subprocess.check_output([bindir / "pg_config", option], text=True).strip()
    )


def postgres_without_idemkey():
    """The programs of a copy of PostgreSQL that lacks the edition in C."""
    if os.environ.get("IDEMKEY_IN_PLACE") == "1":
        pytest.skip("this PostgreSQL cannot be copied")
    root = os.path.commonpath([BINDIR, directory(BINDIR, "--sharedir")])
    ours = shutil.ignore_patterns("idemkey.control", "idemkey--*")
    copy = tempfile.mkdtemp(dir=CLUSTERS)
    shutil.copytree(root, copy, symlinks=True, ignore=ours, dirs_exist_ok=True)
    return copy / BINDIR.relative_to(root)


class Host:
    """A server whose databases belong to a role that is not a superuser."""

    def __init__(self, start_cluster, **settings):
        bindir = postgres_without_idemkey()
        self.cluster = start_cluster(bindir=bindir, **settings)
        self.extensions = directory(bindir, "--sharedir") / "extension"
        self.databases = 0
        self.cluster.connect().execute(
            "CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN; CREATE ROLE operator"
        )

    def empty_database(self):
        self.databases += 1
        name = f"shop_{self.databases}"
        with self.cluster.connect() as admin:
            admin.execute(f"CREATE DATABASE {name} OWNER owner")
        session = self.cluster.connect(name, "owner")
        session.prepare_threshold = None  # A move would break a prepared statement.
        return session

    def database(self):
        """Connects to a new database, in which CREATE EXTENSION idemkey works."""
        session = self.empty_database()
        self.prepare(session)
        return session

    def restore(self, source, form="plain", user="owner"):
        """Dumps as the owner, and connects to a copy that `user` has restored."""
        target = self.empty_database()
        dump = ["--username=owner", f"--format={form}", "--file=dump"]
        self.cluster.run("pg_dump", *dump, source.info.dbname)
        load = [f"--username={user}", f"--dbname={target.info.dbname}"]
        if form == "plain":
            self.cluster.run("psql", "-X", "-vON_ERROR_STOP=1", *load, "--file=dump")
        else:
            self.cluster.run("pg_restore", "--exit-on-error", *load, "dump")
        return self.cluster.connect(target.info.dbname, user)


class Files(Host):
    def prepare(self, session):
        self.wrap(session, "idemkey", VERSION, INSTALL)

    def wrap(self, session, name, version, script, update_from=None):
        files = {
            ".control": f"default_version = '{version}'\nsuperuser = false\n",
            f"--{version}.sql": script,
        }
        if update_from:
            files[f"--{update_from}--{version}.sql"] = script
        for suffix, text in files.items():
            (self.extensions / f"{name}{suffix}").write_text(text)

    def release(self, session, version):
        self.wrap(session, "idemkey", version, as_release(INSTALL, version), VERSION)


class Tle(Host):
    def __init__(self, start_cluster):
        if not (directory(BINDIR, "--pkglibdir") / "pg_tle.so").exists():
            pytest.skip("this server has no pg_tle: set IDEMKEY_EXTRAS")
        super().__init__(start_cluster, shared_preload_libraries="pg_tle")
        self.cluster.connect().execute(
            "CREATE EXTENSION pg_tle; GRANT pgtle_admin TO owner"
        )
        # A managed host lets its administrator, who is no superuser, create pg_tle.
        control = self.extensions / "pg_tle.control"
        text = control.read_text()
        control.unlink()
        control.write_text(text + "\ntrusted = true\n")

    def prepare(self, session):
        session.execute("CREATE EXTENSION pg_tle")
        session.execute(TLE)

    def wrap(self, session, name, version, script, update_from=None):
        if update_from:
            call = "SELECT pgtle.install_update_path(%s, %s, %s, %s)"
            session.execute(call, [name, update_from, version, script])
            session.execute("SELECT pgtle.set_default_version(%s, %s)", [name, version])
        else:
            call = "SELECT pgtle.install_extension(%s, %s, '', %s)"
            session.execute(call, [name, version, script])

    def release(self, session, version):
        session.execute(as_release(TLE, version))


@pytest.fixture(scope="module", params=[Files, Tle], ids=["files", "pg_tle"])
def host(request, start_module_cluster):
    return request.param(start_module_cluster)


def as_release(script, version):
    return script.replace(f"'{VERSION}'", f"'{version}'")


def refusal(session, statement):
    with pytest.raises(psycopg.Error) as error:
        session.execute(statement)
    return error.value.diag


def hints_of(session, statement):
    hints = []
    session.add_notice_handler(lambda notice: hints.append(notice.message_hint))
    session.execute(statement)
    return [hint for hint in hints if hint]


def rows(session, *queries):
    answers = [sorted(session.execute(query)) for query in queries]
    assert all(answers)
    return answers


def use(session):
    """Puts a row in every table, changes the privileges, and gives a first answer."""
    orders.create_table(session)
    session.execute(
        """SELECT idemkey.set_namespace('shop');
        SELECT idemkey.protect('orders'),
            idemkey.set_policy('public.orders', '90 days'),
            idemkey.revoke_prefix('leaked-'), idemkey.enqueue('mail', 'owed', '7'),
            idemkey.start('charge', 'begun', '1', in_transaction => true),
            idemkey.set_access('public', 'none'),
            idemkey.set_access('app', 'application'),
            idemkey.set_access('operator', 'operator');
        CREATE TABLE seen (key idemkey)"""
    )
    return orders.place(session, "k")


def assert_works(session, first):
    assert orders.place(session, "k") == orders.replay_of(first)
    assert not orders.place(session, "new").replayed
    assert refusal(session, "INSERT INTO orders (item) VALUES ('')").sqlstate == "IK005"
    assert session.value("SELECT request FROM idemkey.take('mail')") == 7


def test_privileges_are_those_of_a_plain_install(host):
    plain, wrapped = host.empty_database(), host.database()
    for session, statement in (plain, INSTALL), (wrapped, "CREATE EXTENSION idemkey"):
        for kind in "TABLES", "SEQUENCES", "FUNCTIONS", "TYPES", "SCHEMAS":
            session.execute(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO app")
        session.execute(statement)
    assert rows(wrapped, PRIVILEGES) == rows(plain, PRIVILEGES)


@pytest.mark.parametrize("form", ["plain", "custom"])
def test_a_dump_has_everything(host, form):
    source = host.database()
    source.execute("CREATE EXTENSION idemkey")
    first = use(source)

    copy = host.restore(source, form)

    assert rows(copy, *CONTENTS, PRIVILEGES) == rows(source, *CONTENTS, PRIVILEGES)
    assert copy.value("SELECT target = 'orders'::regclass FROM idemkey.policy")
    assert_works(copy, first)


@pytest.mark.parametrize("schema", ["Other", "idemkey"])
def test_a_superuser_restores_any_schema(host, schema):
    source = host.database()
    source.execute(
        f"""CREATE SCHEMA "{schema}"; CREATE EXTENSION idemkey SCHEMA "{schema}";
        SET search_path = public, "{schema}" """
    )
    first = use(source)

    copy = host.restore(source, "custom", "postgres")

    assert copy.value(f"""SELECT 'k'::"{schema}".idemkey""") == "k"
    assert rows(copy, *CONTENTS) == rows(source, *CONTENTS)
    may_claim = "SELECT has_function_privilege(%s, 'idemkey.claim'::regproc, 'EXECUTE')"
    assert copy.value(may_claim, "app") and not copy.value(may_claim, "public")
    copy.execute("SELECT idemkey.set_access('owner', 'operator'); SET ROLE owner")
    assert_works(copy, first)


def test_a_restore_is_noticed_and_settings_merge(host):
    source = host.database()
    source.execute("CREATE EXTENSION idemkey")
    orders.create_table(source)
    orders.place(source, "k")

    copy = host.restore(source)
    assert copy.value("SELECT count(*) FROM idemkey.written") == 0
    assert "was restored" in copy.value("SELECT idemkey.restore_sign()")
    orders.place(copy, "new")
    assert copy.value("SELECT idemkey.restore_sign()") == ""

    copy.execute("SELECT idemkey.set_policy('op', '9 days')")
    source.execute("SELECT idemkey.set_policy('op', '1 day', max_attempts => 2)")
    policies = host.cluster.run("pg_dump", "-atidemkey.policy", source.info.dbname)
    host.cluster.run("psql", "-vON_ERROR_STOP=1", copy.info.dbname, input=policies)
    merged = "SELECT retention::text, max_attempts FROM idemkey.policy"
    assert copy.row(merged) == ("9 days", 2)


def test_an_update_to_a_later_release(host):
    session = host.database()
    session.execute("CREATE EXTENSION idemkey")
    first = use(session)
    before = rows(session, *CONTENTS, PRIVILEGES)

    assert hints_of(session, as_release(INSTALL, "99.0.0")) == [
        "Run tle.sql, and then ALTER EXTENSION idemkey UPDATE."
    ]
    assert session.value("SELECT idemkey.portable_version()") == VERSION
    host.release(session, "99.0.0")
    session.execute("ALTER EXTENSION idemkey UPDATE")

    copy = host.restore(session)
    assert rows(copy, *CONTENTS, PRIVILEGES) == before
    assert rows(session, *CONTENTS, PRIVILEGES) == before
    assert session.value("SELECT idemkey.portable_version()") == "99.0.0"
    assert_works(session, first)


def test_an_update_from_a_wrapped_release(host):
    """0.2.0 refused to be an extension named idemkey, and registered no table."""
    session = host.database()
    host.wrap(session, "keys", "0.2.0", RELEASED)
    session.execute("CREATE EXTENSION keys")
    first = use(session)
    assert "ALTER EXTENSION keys UPDATE" in hints_of(session, INSTALL)[0]

    host.wrap(session, "keys", VERSION, INSTALL, "0.2.0")
    (hint,) = hints_of(session, "ALTER EXTENSION keys UPDATE")
    assert hint == "Run GRANT EXECUTE ON FUNCTION idemkey.set_policy TO operator."
    session.execute(hint.removeprefix("Run ").removesuffix("."))

    copy = host.restore(session)
    assert rows(copy, *CONTENTS, PRIVILEGES) == rows(session, *CONTENTS, PRIVILEGES)
    for each in session, copy:
        assert_works(each, first)


@pytest.mark.parametrize("level", ["notice", "error"])
def test_an_upgrade_gives_no_notices(host, level):
    session, notices = host.empty_database(), []
    session.execute(RELEASED)
    session.execute(f"SET client_min_messages = {level}")
    session.execute("GRANT USAGE ON TYPE idemkey.caller TO PUBLIC")
    session.add_notice_handler(lambda notice: notices.append(notice.severity))

    with session.transaction():
        session.execute(INSTALL)
        assert session.value("SHOW client_min_messages") == level

    # The warning is of the privileges, which the GRANT makes seem lost.
    assert notices == (["WARNING"] if level == "notice" else [])


def test_the_plain_scripts_leave_the_extension_alone(host):
    session = host.database()
    empty = session.value("SELECT count(*) FROM pg_depend")
    session.execute("CREATE EXTENSION idemkey")
    first = use(session)

    with session.transaction():
        assert hints_of(session, INSTALL) == []
        assert session.value("SELECT pg_current_xact_id_if_assigned()") is None
    hint = refusal(session, SCRIPTS["uninstall"]).message_hint
    assert hint == "Use DROP EXTENSION idemkey."
    assert refusal(session, "DROP EXTENSION idemkey").sqlstate == "2BP01"
    assert_works(session, first)

    session.execute("DROP TABLE orders, seen; DROP EXTENSION idemkey")
    assert session.value("SELECT count(*) FROM pg_depend") == empty


def test_a_plain_install_moves_in_and_out(host):
    session = host.database()
    session.execute(INSTALL)
    first = use(session)
    kept = [query for query in CONTENTS if "audit" not in query] + [PRIVILEGES]
    before = rows(session, *kept)
    assert "export.sql" in refusal(session, "CREATE EXTENSION idemkey").message_hint

    for change, extensions in [
        (SCRIPTS["uninstall"] + "CREATE EXTENSION idemkey;", 1),
        ("DROP EXTENSION idemkey;" + INSTALL, 0),
    ]:
        session.execute(SCRIPTS["export"] + change + SCRIPTS["import"])
        count = "SELECT count(*) FROM pg_extension WHERE extname = 'idemkey'"
        assert session.value(count) == extensions
        for each in session, host.restore(session):
            assert rows(each, *kept) == before
    assert_works(session, first)


def test_a_schema_in_use_is_refused(host):
    session = host.database()
    session.execute("CREATE SCHEMA idemkey CREATE TABLE mine ()")
    assert refusal(session, "CREATE EXTENSION idemkey").sqlstate == "42P06"


def test_the_linter_reads_the_database(host, project):
    session = host.database()
    session.execute("CREATE EXTENSION idemkey")
    use(session)
    address = f"host={host.cluster.home} user=owner dbname={session.info.dbname}"
    project.write({"m/1_drop.sql": "DROP TABLE IF EXISTS seen;"})
    (project.root / "schema.sql").write_text(
        project.run("snapshot", "--db", address).stdout
    )

    assert "drop-table" in project.rules("--db", address, "m")
    rules = [row["rule"] for row in project.check("--schema=schema.sql", "m")]
    assert "drop-table" in rules and "not-exercised" not in rules


def test_rails_dumps_a_schema_that_needs_no_extension(host):
    ruby = ["ruby", "-I", PORTABLE.parents[1] / "src/adapters/ruby/lib"]
    ruby += ["-ractive_record", "-rpg", "-e"]
    if not shutil.which("ruby") or subprocess.run([*ruby, ""]).returncode != 0:
        pytest.skip("this machine has no Active Record")
    session = host.database()
    session.execute("CREATE EXTENSION idemkey")
    program = f"""require 'pg_idemkey/schema'
        ActiveRecord::Base.establish_connection('postgresql:///{session.info.dbname}')
        ActiveRecord::SchemaDumper.dump"""

    schema = subprocess.check_output(
        [*ruby, program], env=host.cluster.environment, text=True
    )

    assert "PgIdemkey.install" in schema and 'plpgsql"' in schema
    assert not re.search("enable_extension.*idemkey", schema)


def test_tle_sql_runs_in_any_order(start_cluster):
    host = Tle(start_cluster)
    session = host.database()
    session.execute("CREATE EXTENSION idemkey")
    for version in VERSION, "9.0.0", "10.0.0", "9.0.0", "10.0.0":
        host.release(session, version)

    before = host.restore(session)
    session.execute("ALTER EXTENSION idemkey UPDATE")
    for each in before, session, host.restore(session):
        assert each.value("SELECT idemkey.portable_version()") == "10.0.0"


def test_leaving_pg_tle(start_cluster):
    session = Tle(start_cluster).database()
    session.execute("CREATE EXTENSION idemkey; DROP EXTENSION idemkey")
    session.execute("SELECT pgtle.uninstall_extension('idemkey')")
    assert refusal(session, "CREATE EXTENSION idemkey").sqlstate in ("0A000", "58P01")

    session.execute(TLE + "CREATE EXTENSION idemkey")
    first = use(session)
    move = SCRIPTS["export"], "DROP EXTENSION idemkey;", INSTALL, SCRIPTS["import"]
    session.execute("".join(move) + "DROP EXTENSION pg_tle CASCADE")
    assert not session.value("SELECT count(*) FROM pg_proc WHERE proname ~ '^idemkey'")
    assert_works(session, first)


def test_tle_sql_needs_pg_tle(start_cluster):
    session = start_cluster(bindir=postgres_without_idemkey()).connect()
    assert "CREATE EXTENSION pg_tle" in refusal(session, TLE).message_hint


def test_tle_sql_needs_pgtle_admin_only_to_register(start_cluster):
    host = Tle(start_cluster)
    app = host.cluster.connect(host.database().info.dbname, "app")
    assert hints_of(app, TLE) == []
    hint = refusal(app, as_release(TLE, "99.0.0")).message_hint
    assert hint.startswith("Run GRANT pgtle_admin TO app,")


def test_a_migration_with_tle_sql_passes_our_own_check(project):
    """The scratch server has the edition in C, as a developer's server may."""
    project.write(
        {
            "migrations/001_tle.sql": TLE,
            "migrations/002_idemkey.sql": "CREATE EXTENSION IF NOT EXISTS idemkey;",
        }
    )
    assert project.check("migrations") == []


def test_the_purge_worker_leaves_it_alone(start_cluster):
    """A server may get the edition in C after a database has this one."""
    host = Files(start_cluster, **PRELOADED)
    session = host.database()
    session.execute("CREATE EXTENSION idemkey")
    use(session)
    for path in directory(BINDIR, "--sharedir").glob("extension/idemkey*"):
        shutil.copy(path, host.extensions)

    other = install(host.cluster, "other")
    for key in "first pass", "second pass":
        await_purge(other, key)
    assert "ERROR" not in host.cluster.log.read_text()
