"""What a rehearsal fakes, so that a real history gets through."""

import pytest

SUPABASE = """
CREATE TABLE profile (
    id uuid PRIMARY KEY DEFAULT uuid_generate_v4(), owner uuid REFERENCES auth.users
);
ALTER TABLE profile ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON profile TO authenticated USING (owner = auth.uid());
INSERT INTO storage.buckets (id, name) VALUES ('faces', 'faces');
CREATE POLICY own ON storage.objects USING ((storage.foldername(name))[1] = 'x');
ALTER PUBLICATION supabase_realtime ADD TABLE profile;
"""
EMBEDDINGS = """
CREATE EXTENSION not_here;
CREATE TABLE doc (id int PRIMARY KEY, n int, embedding embedding(3) NOT NULL);
CREATE INDEX near ON doc USING nearest (embedding);
SELECT not_here.schedule('nightly');
"""


def above_low(rows):
    return [(row["file"], row["rule"]) for row in rows if row["severity"] != "low"]


def test_supabase(project):
    folder = "supabase/migrations"
    project.write(
        {
            f"{folder}/1_a.sql": SUPABASE,
            f"{folder}/2_a.sql": "SELECT id, not_faked FROM auth.users LIMIT 1;"
            "SELECT count(*) FROM auth.sessions",
            f"{folder}/3_a.sql": "REVOKE SELECT ON profile FROM anon",
            f"{folder}/4_a.sql": "CREATE POLICY p ON profile USING (onr = auth.uid())",
        }
    )
    assert above_low(project.check(folder)) == [
        (f"{folder}/3_a.sql", "breaks-old-code"),
        (f"{folder}/4_a.sql", "fails-to-apply"),
    ]
    for faked in ("roles", "schema auth", "schema storage", "publication"):
        assert f"Supabase's {faked}" in project.warnings


def test_extension_that_is_not_installed(project):
    project.write(
        {
            "m/1_a.sql": EMBEDDINGS,
            "m/2_a.sql": "DROP INDEX near",
            "m/3_a.sql": "-- idemkey: ignore unbatched-backfill\n"
            "WITH d AS (SELECT DISTINCT * FROM doc)"
            " UPDATE doc SET n = d.n + 1 FROM d WHERE d.id = doc.id",
            "m/4_a.sql": "ALTER TABLE dco ADD m int",
        }
    )
    rows = project.check("m")

    assert above_low(rows) == [
        ("m/3_a.sql", "applies-twice"),
        ("m/4_a.sql", "fails-to-apply"),
    ]
    assert [row["line"] for row in rows if "was left out" in row["message"]] == [
        2,
        4,
        5,
        1,
    ]
    assert 'extension "not_here" is not installed' in project.warnings


@pytest.mark.parametrize(
    "statement",
    [
        "GRANT SELECT ON schema_migrations TO PUBLIC",
        "CREATE SCHEMA app; SELECT max(installed_rank) FROM flyway_schema_history",
        "COMMENT ON TABLE public._prisma_migrations IS 'ours'",
        "SELECT count(hash) FROM drizzle.__drizzle_migrations",
    ],
)
def test_version_table(project, statement):
    project.write({"a.sql": statement})
    assert project.check("a.sql") == []
    assert "version table" in project.warnings


@pytest.mark.parametrize("flags", [["--var=space=auth"], []])
def test_schema_that_the_runner_creates(project, flags):
    project.write(
        {
            "m/1_a.sql": "CREATE TABLE {{ .Space }}.users (own int);"
            "GRANT SELECT ON {{ .Space }}.users TO ${reader}",
            "m/2_a.sql": "SELECT count(own) FROM {{.Space}}.users;"
            "SELECT count(*) FROM {{ .Space }}.schema_migrations",
            "m/3_a.sql": "CREATE TABLE biling.plan ()",
        }
    )
    rows = project.check(*flags, "m")
    assert [(row["file"], row["rule"]) for row in rows] == [
        ("m/3_a.sql", "fails-to-apply")
    ]


def test_what_a_migration_in_code_may_have_made(project):
    project.write(
        {
            "m/1_a.sql": "-- +goose Up\nCREATE TABLE t (n int);",
            "m/2_a.go": "package m // db.Exec(`CREATE TABLE made_in_go ()`)",
            "m/3_a.sql": "-- +goose Up\nALTER TABLE made_in_go ADD n int;",
        }
    )
    rows = project.check("m")
    assert above_low(rows) == []
    assert ("m/3_a.sql", "not-exercised") in [(r["file"], r["rule"]) for r in rows]
