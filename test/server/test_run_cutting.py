"""--run, with tools that we have never heard of: what is whose statement."""

import hashlib
import sys

import pytest

from command import CONCURRENT_INDEX, CREATE, DROP, RENAME

PSQL = "psql -Xq -v ON_ERROR_STOP=1 -f tool.psql"

FILES = {
    "m/001_create.sql": CREATE + "INSERT INTO account VALUES (1), (2), (3), (4);\n",
    "m/002_rename.sql": "\n" + RENAME,
    "m/003_empty.sql": "",
    "m/004_drop.sql": DROP,
}
FINDINGS = [("m/002_rename.sql", "rename-column"), ("m/004_drop.sql", "drop-column")]

SETUP = """
    CREATE TABLE done (id serial, name text, number int, state text);
    CREATE TABLE busy (turns int);
    INSERT INTO busy VALUES (0);
    CREATE FUNCTION note(text) RETURNS void LANGUAGE sql
        AS 'INSERT INTO done (name) VALUES ($1)';
    SELECT pg_advisory_lock(1), (SELECT count(*) FROM pg_class);
    SELECT * FROM done;
"""
NOTE = "INSERT INTO done (name) VALUES ('{name}');"
RUN = "\\i {path}\n"

STYLES = {
    "after": RUN + NOTE,
    "after, in its transaction": f"BEGIN; {RUN} {NOTE} COMMIT;",
    "before": NOTE + RUN,
    "before, in its transaction": f"BEGIN; {NOTE} {RUN} COMMIT;",
    "before and after": "INSERT INTO done (name, state) VALUES ('{name}', 'begun');"
    + RUN
    + "INSERT INTO done (name, state) VALUES ('{name}', 'over');",
    "before, then marked": NOTE + RUN + "UPDATE done SET state = 'over';",
    "in another session": RUN + "\\connect\n" + NOTE,
    "by a function": RUN + "SELECT note('{name}');",
    "by its path": RUN + "INSERT INTO done (name) VALUES ('./{path}');",
    "by its title": RUN + "INSERT INTO done (name) VALUES ('{title}');",
    "by its checksum": RUN + "INSERT INTO done (name) VALUES ('{md5}');",
    "by its number": RUN + "TRUNCATE done; INSERT INTO done (number) SELECT {number};",
    "rewriting the table": RUN
    + "WITH old AS (DELETE FROM done RETURNING name)"
    + "INSERT INTO done (name) SELECT name FROM old UNION SELECT '{name}';",
    "with a lock table": "UPDATE busy SET turns = turns + 1;"
    + f"BEGIN; LOCK done; COMMIT; {RUN} {NOTE}",
}


def write_tool(project, files, style=STYLES["after"], setup=SETUP, end=""):
    steps = [
        style.format(
            path=path,
            name=path[2:-4],
            number=int(path[2:5]),
            title=path[6:-4],
            md5=hashlib.md5(text.encode()).hexdigest(),
        )
        for path, text in files.items()
    ]
    project.write(files | {"tool.psql": "\n".join([setup, *steps, end])})
    project.write({".idemkey.json": {"exclude": ["partial-rerun"]}})


def write_program(project, files):
    """Makes a tool of pairs: a source file's text, and what it sends."""
    steps = [
        f"{sent}\nINSERT INTO done (name) VALUES ('{path[2:]}');"
        for path, (_, sent) in files.items()
    ]
    sources = {path: source for path, (source, _) in files.items()}
    project.write(sources | {"tool.psql": "\n".join([SETUP, *steps])})


@pytest.mark.parametrize("style", STYLES)
def test_a_migration_is_found_however_it_is_noted(project, style):
    write_tool(project, FILES, STYLES[style])
    assert project.findings("--run", PSQL, "m") == FINDINGS


def test_a_counter_is_a_version_table(project):
    setup = "CREATE TABLE at (n int); INSERT INTO at VALUES (0); TABLE at;"
    write_tool(project, FILES, RUN + "UPDATE at SET n = n + 1;", setup)
    assert project.findings("--run", PSQL, "m") == FINDINGS


def test_the_first_migration_may_create_the_version_table(project):
    first = CREATE + "CREATE TABLE done (name text);"
    files = {"m/001_a.sql": first, "m/002_b.sql": "UPDATE account SET id = id + 9;"}
    write_tool(project, files, setup="")
    assert "repeated-update" in project.rules("--run", PSQL, "m")


def test_what_follows_the_last_migration_is_not_reported(project):
    write_tool(project, FILES, end="UPDATE account SET id = id + 9;")
    assert project.findings("--run", PSQL, "m") == FINDINGS


def test_another_folders_migration_of_the_same_name_is_not_reported(project):
    note = "INSERT INTO done (state, name) VALUES ('{}', '0001_initial');"
    steps = [CREATE, note.format("users"), RENAME, note.format("blog")]
    steps += [DROP, note.format("shop"), "DROP TABLE account;", note.format("end")]
    project.write({"tool.psql": SETUP + "".join(steps)})
    project.write({f"{app}/m/0001_initial.py": "" for app in ("blog", "shop")})
    assert project.findings("--run", PSQL, "shop/m") == [
        ("shop/m/0001_initial.py", "drop-column")
    ]
    assert project.findings("--run", PSQL, "shop/m", "blog/m") == [
        ("blog/m/0001_initial.py", "rename-column"),
        ("shop/m/0001_initial.py", "drop-column"),
    ]


def test_a_file_by_name_has_the_others_as_history(project):
    write_tool(project, FILES)
    assert project.findings("--run", PSQL, "m/004_drop.sql") == FINDINGS[1:]
    for start in ("2", "002_rename"):
        found = project.findings("--run", PSQL, "--start-after", start, "m")
        assert found == FINDINGS[1:]


def test_a_sql_file_keeps_its_lines_and_its_comments(project):
    second = f"-- idemkey: ignore rename-column\n{RENAME}\n  ALTER TABLE account\n"
    write_tool(
        project, {"m/001_a.sql": CREATE, "m/002_b.sql": second + "RENAME id TO n;"}
    )
    (row,) = project.rows("--run", PSQL, "--exclude=locking,rerun", "m")
    assert (row["rule"], row["line"], row["col"]) == ("rename-column", 4, 3)
    assert row["message"].endswith(" sent: ALTER TABLE account RENAME id TO n;")


def test_only_what_commits_is_read(project):
    sent = f"""\\set ON_ERROR_STOP off
        BEGIN; {RENAME} ROLLBACK;
        BEGIN; {RENAME} SELECT 1 / 0; COMMIT;
        ALTER TABLE account RENAME missing TO title;
        BEGIN; SAVEPOINT a; {RENAME} ROLLBACK TO a; {DROP} COMMIT;"""
    write_program(project, {"m/1.lua": ("", CREATE), "m/2.lua": ("", sent)})
    assert project.rules("--run", PSQL, "m") == ["drop-column"]


ADD = "ALTER TABLE account ADD age int"
SCAN = "SELECT count(*) FROM account;"


@pytest.mark.parametrize(
    "sent, rules",
    [
        (f"BEGIN; {ADD}; {SCAN} COMMIT;", ["work-under-lock"]),
        (f"{ADD} \\; {SCAN}", ["work-under-lock"]),
        (f"{ADD}; {SCAN}", ["partial-rerun"]),
        (CONCURRENT_INDEX + "SELECT pg_advisory_unlock(1); SHOW work_mem;", []),
    ],
    ids=["a transaction", "one query", "neither", "then only looking around"],
)
def test_transactions_are_as_the_tool_had_them(project, sent, rules):
    write_program(project, {"m/1.lua": ("", CREATE), "m/2.lua": ("", sent)})
    assert project.rules("--run", PSQL, "--transaction=on", "m") == rules


@pytest.mark.parametrize("between, rules", [("", ["work-under-lock"]), ("COMMIT;", [])])
def test_a_deploy_may_share_one_transaction(project, between, rules):
    files = {"m/a1.lua": ("", CREATE)}
    write_program(project, files)
    project.commit()
    files["m/b2.lua"] = ("", f"BEGIN; {ADD};")
    files["m/c3.lua"] = ("", f"{between} {SCAN} COMMIT;")
    write_program(project, files)
    assert project.rules("--run", PSQL, "--since=HEAD", "m") == rules


def test_the_tools_settings_apply_to_each_migration(project):
    setup = "CREATE SCHEMA app; SET search_path = app;" + SETUP
    write_tool(project, FILES, setup=setup)
    rows = project.check("--run", f"PGOPTIONS=-clock_timeout=5s {PSQL}", "m")
    assert [(row["file"], row["rule"]) for row in rows] == FINDINGS
    assert "on app.account worked" in rows[0]["message"]


def test_bound_values_are_part_of_the_statement(project):
    tool = f"""import psycopg
with psycopg.connect() as db:
    db.execute("CREATE TABLE done (name text)")
    db.execute({CREATE!r})
    db.execute("INSERT INTO done VALUES (%s)", ["a.py"])
    for name in "bc":
        db.execute(
            "UPDATE account SET id = id -%b, note = note || %s || '$1 ${{x}}',"
            " name = (%s::text[])[1] WHERE id > 0 AND %s AND %s::date IS NULL",
            [-70000, "it's \\\\", ["{{{{a}}}}"], True, None], prepare=True)
        db.execute("INSERT INTO done VALUES (%s)", [name])
"""
    project.write({"tool.py": tool, "m/a.py": "", "m/b.py": "", "m/c.py": "\nupdate()"})
    rows = project.check("--run", f"{sys.executable} tool.py", "m")
    rows = [row for row in rows if row["rule"] == "repeated-update"]
    assert [row["line"] for row in rows] == [1, 2]
    assert "A second run changed" in rows[0]["message"]
    assert rows[1]["message"].endswith(
        r"""SET id = id -'-70000'::integer, note = note || E'it''s \\'::text"""
        """ || '$1 ${x}', name = ('{"{{a}}"}'::text[]::text[])[1]"""
        " WHERE id > 0 AND true AND NULL::date::date IS NULL;"
    )


def test_a_rule_does_not_hide_which_statement_ran(project):
    view = """CREATE VIEW v AS TABLE account; CREATE RULE r AS ON UPDATE TO v
        DO INSTEAD UPDATE account SET name = NEW.name;"""
    sent = f"UPDATE v SET name = 'a' WHERE false \\; {ADD} NOT NULL;"
    write_program(project, {"m/1.lua": ("", CREATE + view), "m/2.lua": ("", sent)})
    assert project.rules("--run", PSQL, "m").count("required-column") == 1


def test_comments_are_read_in_any_language(project):
    comments = [
        "# idemkey: ignore rename-column -- nothing uses it",
        "rename(); // idemkey: ignore rename-column",
        "/* idemkey: ignore-file compatibility */ rename();",
        "/**\r\n * idemkey: ignore rename-column\r\n */",
        "<!-- idemkey: ignore rename-column -->",
        ";; idemkey: ignore rename-column",
        'run("-- idemkey: ignore rename-column\\nALTER TABLE")',
        'url = "postgres://idemkey:secret@db/shop"; import "pg-idemkey:x"',
        "# idemkey: ignor rename-column",
    ]
    files = {"m/0.lua": ("", "CREATE TABLE t (c0 int);")}
    for n, comment in enumerate(comments):
        files[f"m/{n + 1}.lua"] = (comment, f"ALTER TABLE t RENAME c{n} TO c{n + 1};")
    write_program(project, files)
    assert project.findings("--run", PSQL, "m") == [
        ("m/8.lua", "rename-column"),
        ("m/9.lua", "rename-column"),
        ("m/9.lua", "syntax-error"),
    ]


def test_the_files_options_and_a_contract_comment_apply(project):
    contract = "# idemkey: phase contract\n# idemkey: recovery It's in the dump.\n"
    files = {"m/1.rb": ("", CREATE), "m/2.rb": ("", RENAME), "m/3.rb": (contract, DROP)}
    write_program(project, files)
    options = {"run": PSQL, "files": {"m/2.rb": {"ignore": ["rename-column"]}}}
    project.write({".idemkey.json": options})
    assert project.findings(".", cwd="m") == []


def test_since_reports_new_files_and_edits(project):
    files = {"m/first.py": ("", CREATE), "m/second.py": ("", RENAME)}
    write_program(project, files)
    project.commit()
    write_program(project, files | {"m/first.py": ("#", CREATE), "m/a.py": ("", DROP)})
    assert project.findings("--run", PSQL, "--since=HEAD", "m") == [
        ("m/first.py", "edited-migration"),
        ("m/a.py", "drop-column"),
    ]


def test_a_schema_is_loaded_before_the_tool_runs(project):
    write_tool(project, {"m/002_rename.sql": RENAME})
    project.write({"schema.sql": CREATE + "GRANT SELECT ON account TO reader;"})
    rows = project.outcomes("--run", PSQL, "--schema=schema.sql", "m")
    assert (rows[0]["file"], rows[0]["verdict"]) == ("m/002_rename.sql", "applies")


def test_a_file_that_was_not_run_is_not_analysed(project):
    write_program(project, {"m/1_a.py": ("", CREATE)})
    project.write({"m/2_late.py": "", "m/README.md": "", "m/helper.py": ""})
    assert project.lint("--run", PSQL, "m").stderr.endswith(
        '"m/2_late.py" is not checked, because the command of --run did not'
        " note it as applied\n"
    )
    found = project.findings("--run", PSQL, "--severity=not-analysed=high", "m")
    assert found == [("m/2_late.py", "not-analysed")]


def test_a_sql_file_that_failed_and_was_noted_is_read(project):
    style = f"\\set ON_ERROR_STOP off\nBEGIN; {RUN} COMMIT; {NOTE}"
    files = {"m/001_a.sql": CREATE, "m/002_b.sql": DROP + "SELECT 1 / 0;"}
    write_tool(project, files, style)
    rules = {row["rule"] for row in project.check("--run", PSQL, "m")}
    assert {"drop-column", "fails-to-apply"} <= rules


def test_a_finding_is_on_the_source_and_not_a_compiled_copy(project):
    write_program(project, {"m/1_a.js": ("", CREATE), "m/2_b.js": ("", DROP)})
    copies = ["dist/m/{}.js", "dist/m/{}.d.ts", "m/{}.d.ts", "m/{}.js.map", "m/{}.ts"]
    project.write({c.format(name): "" for c in copies for name in ("1_a", "2_b")})
    rows = project.rows("--run", PSQL, "--exclude=locking", ".")
    assert [(row["file"], row["rule"]) for row in rows] == [("m/2_b.ts", "drop-column")]


@pytest.mark.parametrize(
    "style, end, message",
    [
        (RUN, "", "noted none of the given files"),
        (NOTE, "", "but ran none"),
        (RUN, "INSERT INTO done (name) VALUES ('001'), ('002');", "at once"),
    ],
    ids=["no notes", "no work", "one note"],
)
def test_a_run_that_cannot_be_cut_is_an_error(project, style, end, message):
    write_tool(project, FILES | {"m/001_create.sql": CREATE}, style, end=end)
    assert message in project.error("--run", PSQL, "m")
