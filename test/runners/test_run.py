"""--run, on real projects of real tools."""

import subprocess

import pytest

from command import CONCURRENT_INDEX, CREATE, DROP, RENAME, Project
from frameworks import DJANGO, FRAMEWORKS, PYTHON
from runners import RUNNERS, TOOLS

RULES = [
    ["rename-column"],
    ["blocking-index"],
    ["repeated-update", "unbatched-backfill"],
]


@pytest.fixture
def project(tmp_path):
    (tmp_path / "node_modules").symlink_to(TOOLS / "node_modules")
    return Project(tmp_path)


@pytest.fixture(params=FRAMEWORKS)
def framework(request):
    return FRAMEWORKS[request.param]


def above_low(rows):
    return [(row["file"], row["rule"]) for row in rows if row["severity"] != "low"]


def expected(framework):
    return [
        (path, rule)
        for path, rules in zip(framework.paths[1:], RULES)
        for rule in rules
    ]


def test_lint_reports_the_three_faults_on_their_lines(project, framework):
    project.write(framework.files())
    rows = project.rows("--run", framework.command, framework.folder)
    assert above_low(rows) == expected(framework)

    words = {
        "rename-column": "title",
        "blocking-index": "code",
        "repeated-update": "amount",
    }
    for row in rows:
        if word := words.get(row["rule"]):
            lines = (project.root / row["file"]).read_text().splitlines()
            assert word in lines[row["line"] - 1]
            assert word in row["message"].split("The tool sent: ")[1]


def test_check_rehearses_a_deploy_and_heeds_a_comment(project, framework):
    project.write(framework.files(1))
    project.commit()
    files = framework.files()
    files[framework.paths[2]] += f"{framework.comment} idemkey: ignore blocking\n"
    project.write(files | {".idemkey.json": {"run": framework.command}})

    rows = project.check("--since=HEAD", framework.folder)
    found = dict(zip(above_low(rows), (r for r in rows if r["severity"] != "low")))
    assert {file for file, _ in found} == {framework.paths[1], framework.paths[3]}
    assert "now fails" in found[framework.paths[1], "rename-column"]["message"]
    assert (
        "second run changed" in found[framework.paths[3], "repeated-update"]["message"]
    )


def test_a_django_app_is_known_by_its_label_and_not_its_folder(project):
    files = DJANGO.files(2) | {
        "shop/apps.py": "from django.apps import AppConfig\n"
        "class Shop(AppConfig):\n    name = 'auth'\n    label = 'shop'\n"
    }
    files["settings.py"] = files["settings.py"].replace('["shop"]', '["auth"]')
    files["shop/migrations/0001_initial.py"] += (
        "    operations += [migrations.RunSQL('ALTER TABLE auth_user DROP email')]\n"
        "    dependencies = [('auth', '__latest__')]\n"
    )
    del files["shop/migrations/0002_rename.py"]
    project.write({p.replace("shop/", "auth/"): text for p, text in files.items()})
    rows = project.rows("--run", DJANGO.command, "auth/migrations")
    assert above_low(rows) == [("auth/migrations/0001_initial.py", "drop-column")]


def test_a_new_migration_that_a_squash_hides_is_not_analysed(project):
    project.write(DJANGO.files(1))
    project.commit()
    project.write(DJANGO.files(2))
    squash = "squashmigrations shop 0002 --noinput"
    command = f"{DJANGO.command.replace('migrate', squash)} && {DJANGO.command}"
    project.lint("--run", command, DJANGO.folder)
    rows = project.rows("--run", DJANGO.command, "--since=HEAD", DJANGO.folder)
    assert [(r["file"], r["rule"]) for r in rows] == [(DJANGO.paths[1], "not-analysed")]


def test_djangos_own_migrations_have_only_their_true_findings(project):
    root = subprocess.check_output(
        [PYTHON, "-c", "import django; print(django.__path__[0], end='')"], text=True
    )
    apps = "admin auth contenttypes flatpages redirects sessions sites".split()
    project.write(DJANGO.files())
    project.environment["BIND"] = "on the server"
    rows = project.check(
        "--run", DJANGO.command, *(f"{root}/contrib/{app}/migrations" for app in apps)
    )
    assert "warning" not in project.warnings
    assert [(file.split("/")[-1], rule) for file, rule in above_low(rows)] == [
        ("0002_remove_content_type_name.py", "drop-column"),
        ("0002_alter_domain_unique.py", "blocking-index"),
        ("0002_alter_domain_unique.py", "blocking-index"),
    ]


@pytest.mark.parametrize("since", [[], ["--since=HEAD"]], ids=["each", "together"])
@pytest.mark.parametrize("name", ["dbmate", "Drizzle"])
def test_running_and_reading_agree(project, name, since):
    runner = RUNNERS[name]
    texts = [
        runner.file(CREATE),
        runner.file("SET lock_timeout = '1s';", RENAME),
        runner.file("-- idemkey: ignore blocking-index\nCREATE INDEX ON account (id);"),
        runner.file("UPDATE account SET note = note || 'x';"),
        runner.file("ALTER TABLE account ADD a int;", "SELECT count(*) FROM account;"),
        runner.file("UPDATE account SET note = note || 'x';"),
        runner.file(f"-- idemkey: phase contract\n{DROP}")
        + "SELECT;" * bool(runner.tail),
        runner.file(CONCURRENT_INDEX.replace("(name)", "(id)"), bare=True)
        if runner.bare
        else runner.file("COMMIT;", "CREATE INDEX CONCURRENTLY i ON account (id);"),
    ]
    files = {f"170000000000{n}_change": text for n, text in enumerate(texts)}
    project.write(runner.project(dict(list(files.items())[:1])))
    project.commit()
    project.write(runner.project(files))

    read = project.rows(*since, runner.folder)
    ran = project.rows(
        "--run", " ".join(map(str, runner.command)), *since, runner.folder
    )
    for row in ran:
        row["message"] = row["message"].split(" The tool sent: ")[0]
    assert len(above_low(read)) >= 6
    assert ran == read
