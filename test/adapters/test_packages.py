"""From a package to a replay, as a new user goes, in a plain owner's empty database."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from cluster import PATIENCE_SECONDS, PORTABLE, wait_until
from shop import APPS, PYTHON, VARIANTS

PACKAGES = Path(os.environ["IDEMKEY_PACKAGES"])
[TARBALL] = PACKAGES.glob("node/*.tgz")
[WHEEL] = PACKAGES.glob("python/dist/*.whl")
ROOT = Path(__file__).parents[2]
SCRIPT = (PORTABLE / "install.sql").read_text()


class Project:
    """An empty folder, and a role that owns an empty database."""

    def __init__(self, cluster, folder):
        self.folder, name = folder, f"new_{folder.name.lower()}"
        with cluster.connect() as admin:
            admin.execute(f"CREATE ROLE {name} LOGIN")
            admin.execute(f"CREATE DATABASE {name} OWNER {name}")
        self.sql = cluster.connect(name, name)
        self.environment = cluster.environment | {
            "PGUSER": name,
            "PGDATABASE": name,
            "DATABASE_URL": f"postgresql:///{name}",
            "npm_config_prefer_offline": "true",
            "npm_config_audit": "false",
        }

    def start(self, script, **more):
        return subprocess.Popen(
            ["bash", "-ec", script],
            cwd=self.folder,
            env=self.environment,
            text=True,
            **more,
        )

    def run(self, script, status=0):
        """Returns what the script prints, with its errors only if it is to fail."""
        errors = subprocess.STDOUT if status else None
        with self.start(script, stdout=subprocess.PIPE, stderr=errors) as process:
            output, _ = process.communicate(timeout=PATIENCE_SECONDS)
        assert process.returncode == status, output
        return output

    def write(self, name, text):
        (self.folder / name).write_text(text)


@pytest.fixture
def project(cluster, tmp_path):
    return Project(cluster, tmp_path)


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def test_the_checkout_of_the_manual(project):
    """Only the port differs from the page."""
    with socket.create_server(("localhost", 0)) as free:
        port = free.getsockname()[1]
    install, requests, server, client = (
        block.replace("3000", str(port))
        for block in blocks("checkout.md", "sh") + blocks("checkout.md", "js")
    )

    def is_up():
        assert process.poll() is None
        with suppress(OSError), socket.create_connection(("localhost", port)):
            return True

    def assert_prints(script, said):
        assert [line.strip() for line in project.run(script).splitlines()] == said

    shutil.copy(TARBALL, project.folder)
    project.write("package.json", "{}")
    project.run(install)
    project.write("server.mjs", server)
    project.write("client.mjs", client)
    with project.start(f"PORT={port} exec node server.mjs") as process:
        try:
            wait_until(is_up, "the server listens")
            assert_prints(requests, re.findall("^# (.*)", requests, re.M))
            assert_prints("node client.mjs", re.findall("^// (.*)", client, re.M)[1:])
            charges = "SELECT array_agg(charge ORDER BY id) FROM orders"
            both = ["charge for c-7", "charge for c-8"]
            wait_until(lambda: project.sql.value(charges) == both, "both are charged")
        finally:
            process.kill()
    assert project.run("npx pg-idemkey sql") == SCRIPT


def test_node_from_a_path_in_commonjs(project):
    """The folder is as a clone has it, not built.  The project also has Drizzle 1.0."""
    source = project.folder / "idemkey"
    for part in "src/adapters/node", "sql/portable":
        built = shutil.ignore_patterns("node_modules", "dist")
        shutil.copytree(ROOT / part, source / part, symlinks=True, ignore=built)
    shutil.copytree(APPS / "commonjs", project.folder / "shop")
    project.folder /= "shop"
    project.run(f"npm install --install-links {source}/src/adapters/node")
    shutil.rmtree(source)

    project.run("npx tsc")
    report = json.loads(project.run("npx jest --json"))
    assert report["numPassedTests"] == report["numTotalTests"] > 0
    same = "import('pg-idemkey').then((it) => console.log(it.Failed === Failed))"
    assert (
        project.run(f"node -e \"const {{Failed}} = require('pg-idemkey'); {same}\"")
        == "true\n"
    )


@pytest.fixture
def python(project):
    project.run(f"{PYTHON} -m pip install --quiet --no-index --target=site {WHEEL}")
    project.environment["PYTHONPATH"] = "site"
    return project


def test_fastapi_as_the_manual_has_it(python):
    [recipe] = [each for each in blocks("frameworks.md", "python") if "fastapi" in each]
    around = (APPS / "python" / "recipe.py.in").read_text()
    python.write("main.py", around.replace("@RECIPE@", recipe))
    assert python.run(f"{PYTHON} main.py").splitlines() == [
        '201 {"id":1} None',
        '201 {"id":1} true',
    ]
    assert python.run(f"{PYTHON} -m pg_idemkey sql") == SCRIPT


@pytest.mark.parametrize("before", ["nothing", "extension", "portable 0.2.0"])
def test_the_django_app(python, before):
    keyed = """SELECT replayed,
        CASE WHEN NOT replayed THEN idemkey.complete('k', '1') END
        FROM idemkey.claim('a', 'k', '1')"""
    if before == "extension":
        python.sql.install(portable=False)
    elif before != "nothing":
        python.sql.execute(
            (ROOT / "test/server/released/portable-0.2.0.sql").read_text()
        )
    if before != "nothing":
        python.sql.execute(keyed)
    python.write(
        "settings.py",
        f"""INSTALLED_APPS = ["pg_idemkey"]
DATABASES = {{"default": {{
    "ENGINE": "django.db.backends.postgresql", "NAME": "{python.sql.info.dbname}"
}}}}""",
    )
    django = f"DJANGO_SETTINGS_MODULE=settings {PYTHON} -m django"
    use = f"""{django} shell -c 'from pg_idemkey import *; from django.db import *
with once(connection, "b", "b", 1, scope=7, wait=False): pass'"""
    if before != "extension":
        assert "INSTALLED_APPS and migrate" in python.run(use, status=1)

    python.run(f"{django} migrate; {use}")
    assert python.sql.value(keyed) == (before != "nothing")
    is_extension = python.sql.value(
        "SELECT to_regproc('idemkey.portable_version') IS NULL"
    )
    assert is_extension == (before == "extension")


@pytest.mark.parametrize("library", VARIANTS["rails"])
def test_the_rails_generator(project, library):
    shutil.copytree(APPS / "rails", project.folder, dirs_exist_ok=True)
    rails = os.environ["IDEMKEY_APPS_RAILS"] if library == "new" else ""
    project.environment |= {"RUBYLIB": rails, "RAILS_ENV": "test"}
    project.write("use.rb", 'p PgIdemkey.once("a", "k", 1, scope: 7) { 1 }.to_a')
    project.write(
        "generate.rb",
        """Rails.application.load_generators
        Rails::Generators.invoke("pg_idemkey:install")""",
    )
    use, generate = (f"ruby -r./config/environment {n}.rb" for n in ("use", "generate"))
    assert "generate pg_idemkey:install" in project.run(use, status=1)

    project.run(f"{generate}; {generate}; rake db:migrate")
    assert len([*project.folder.glob("db/migrate/*.rb")]) == 1
    assert project.run(f"{use}; {use}") == "[1, false]\n[1, true]\n"
