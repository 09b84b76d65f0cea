"""The manual's SQL runs and gives what it says, and its reference and links are whole.

In a block of SQL, the lines after a statement that begin with "--" and two spaces
are its answer: rows, or "ERROR" and a SQLSTATE.  "…" stands for any text.
"""

import re
from pathlib import Path

import psycopg
import pytest

import orders
from cluster import BINDIR, wait_until

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *ROOT.glob("src/*/README.md"), *DOCS.rglob("*.md")]
PAGES = sorted(page for page in PAGES if "node_modules" not in page.parts)

STATEMENT = re.compile(
    r"((?:--.*|\$\$[\s\S]*?\$\$|'[^']*'|[^;'])*;).*\n((?:--  .*\n)*)"
)


def blocks(page):
    return re.findall(r"^```sql\n(.*?)^```", page.read_text(), re.M | re.S)


def answer(session, statement):
    try:
        result = session.execute(statement).pgresult
    except psycopg.Error as error:
        return f"ERROR {error.sqlstate}: {error.diag.message_primary}"
    return "\n".join(
        " | ".join(
            (result.get_value(row, column) or b"").decode()
            for column in range(result.nfields)
        )
        for row in range(result.ntuples)
    )


def run(session, block):
    for statement, comment in STATEMENT.findall(block):
        got = answer(session, statement)
        said = re.sub(r"^--  |replayed: ", "", comment, flags=re.M).strip()
        pattern = re.escape(said).replace("…", ".*")
        if said.startswith("ERROR"):
            assert re.match(pattern, got), statement + "\n" + got
        elif said:
            assert re.fullmatch(pattern, got, re.S), statement + "\n" + got
        else:
            assert not got.startswith("ERROR"), statement + "\n" + got


def start_with_cron(start_cluster, workers="on"):
    """pg_cron runs a job in a worker, or connects to cron.host, which is made ours."""
    if not [*BINDIR.parent.rglob("pg_cron.so")]:
        pytest.skip("this server has no pg_cron")
    cluster = start_cluster()
    cluster.connect().execute("CREATE DATABASE shop")
    settings = {"cron.host": cluster.home, "cron.use_background_workers": workers}
    cluster.configure(shared_preload_libraries="pg_cron", **settings)
    cluster.restart()
    return cluster


def session_for(page, start_cluster):
    """The other pages assume the README's extension and table."""
    if "pg_cron" in "".join(blocks(page)):
        session = start_with_cron(start_cluster).connect()
    else:
        session = start_cluster(shared_preload_libraries="idemkey").connect()
    if page.name != "README.md":
        run(session, blocks(ROOT / "README.md")[0].partition("SELECT")[0])
    return session


# test_recipes.py runs expand-contract.md.
@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if blocks(page) and page.parent.name != "rules" and "expand" not in page.name
    ],
    ids=lambda page: page.name,
)
def test_page(page, start_cluster):
    session = session_for(page, start_cluster)
    for block in blocks(page):
        run(session, block)


@pytest.mark.parametrize("workers", ["off", "on"])
def test_pg_cron_purges_every_database(start_cluster, workers):
    cluster = start_with_cron(start_cluster, workers)
    admin = cluster.connect()
    admin.execute(
        """CREATE EXTENSION pg_cron; CREATE ROLE owner LOGIN;
        GRANT USAGE ON SCHEMA cron TO owner;
        GRANT EXECUTE ON FUNCTION cron.schedule_in_database TO owner"""
    )
    (block,) = (each for each in blocks(DOCS / "policies.md") if "cron" in each)
    editions = {"postgres": True, "shop": True, "native": False}
    admin.execute("CREATE DATABASE native")
    for name, is_portable in editions.items():
        admin.execute(f"ALTER DATABASE {name} OWNER TO owner")
        session = cluster.connect(name, "owner")
        session.install(is_portable)
        session.execute("SELECT idemkey.set_policy('*', retention => '0')")
        orders.create_table(session)
        orders.place(session, "k")
        run(cluster.connect(user="owner"), block.replace("shop", name))

    # So as not to wait five minutes
    admin.execute("SELECT cron.alter_job(jobid, '@reboot') FROM cron.job")
    cluster.restart()

    admin = cluster.connect()
    ended = "SELECT return_message FROM cron.job_run_details WHERE end_time IS NOT NULL"
    wait_until(lambda: admin.execute(ended).rowcount >= len(editions), "the jobs end")
    assert {message for message, in admin.execute(ended)} == {"CALL"}
    state = "SELECT state FROM idemkey.status('k')"
    for name in editions:
        assert cluster.connect(name, "owner").value(state) == "expired"


def test_a_wrong_answer_is_noticed(cluster):
    for block in [
        "SELECT 1;\n--  2\n",
        "SELECT 1;\n--  ERROR 22012\n",
        "SELECT 1/0;\n",
    ]:
        with pytest.raises(AssertionError):
            run(cluster.connect(), block)


def test_the_rules_examples_parse(cluster):
    session = cluster.connect()
    pages = [page for page in DOCS.glob("rules/*.md") if page.stem != "invalid"]
    errors = "SELECT min(message) FROM idemkey.lint(%s) WHERE rule = 'syntax-error'"
    assert pages
    for block in (block for page in pages for block in blocks(page)):
        assert session.value(errors, block) is None, block


def test_what_is_said_beside_squawk(cluster):
    page, session = (DOCS / "comparison.md").read_text(), cluster.connect()
    session.execute("CREATE TABLE " + re.search(r"`(account \(.*)`", page)[1])
    rows = re.findall(r"^\| `([A-Z].*?)` \|.*\| (.*) \|$", page, re.M)
    rules = """SELECT array_agg(rule) FROM idemkey.lint(%s)
        WHERE rule <> 'lock-timeout' AND severity <> 'low'"""
    assert len(rows) == 5
    for statement, said in rows:
        assert (session.value(rules, statement) or []) == re.findall("`(.*?)`", said)


def test_the_reference_is_whole(cluster):
    reference, session = (DOCS / "reference.md").read_text(), cluster.connect()
    public = session.execute(
        """SELECT proname FROM pg_proc WHERE pronamespace = 'idemkey'::regnamespace
            AND obj_description(oid) !~ '^internal' AND proname !~ '^key_'
        UNION SELECT relname FROM pg_class WHERE relnamespace = 'idemkey'::regnamespace
            AND obj_description(oid) !~ '^internal'
        UNION SELECT 'idemkey'"""
    )
    assert set(re.findall(r"\[`(\w+)`\]", reference)) == {name for name, in public}

    session.execute("LOAD 'idemkey'")
    settings = session.execute("SELECT name FROM pg_settings WHERE name ~ '^idemkey'")
    listed = re.findall(r"^\| `(idemkey\.\w+)`", reference, re.M)
    assert set(listed) == {name for name, in settings}

    defined = re.findall(
        r"'I', 'K', '0', '(\d)', '(\d)'", (ROOT / "src/errors.h").read_text()
    )
    listed = re.findall(r"^\| IK0(\d)(\d) ", (DOCS / "errors.md").read_text(), re.M)
    assert listed == defined != []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


def test_links():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page}: {path}"
            assert not anchor or anchor in anchors(target), f"{page}: {path}#{anchor}"
