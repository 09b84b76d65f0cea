"""Running the idemkey command as a user would, in a folder of the test's own."""

import json
import os
import subprocess

from cluster import BINDIR, PATIENCE_SECONDS

IDEMKEY = BINDIR / "idemkey"

CREATE = "CREATE TABLE account (id int PRIMARY KEY, name text, note text);\n"
RENAME = "ALTER TABLE account RENAME name TO title;\n"
DROP = "ALTER TABLE account DROP note;\n"

# This rewrites the table, unless the column is known to be a narrower varchar.
NARROW = "CREATE TABLE tag (label varchar(10));\n"
WIDEN = "ALTER TABLE tag ALTER label TYPE varchar(20);\n"

CONCURRENT_INDEX = "CREATE INDEX CONCURRENTLY by_name ON account (name);\n"

OBSERVED_RULES = {
    "applies-twice",
    "breaks-old-code",
    "crash-unsafe",
    "fails-on-some-rows",
    "fails-to-apply",
    "never-works",
    "no-effect",
    "not-exercised",
    "silent-loss",
}
BAD_VERDICTS = {"fails", "double-applies", "stuck", "diverges"}


class Project:
    """A folder, with the command run from inside it."""

    def __init__(self, root):
        self.root = root
        self.environment = dict(os.environ)

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
                continue
            if isinstance(content, dict):
                content = json.dumps(content, indent=2)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def run(self, *arguments, cwd=".", stdin="", program=IDEMKEY):
        return subprocess.run(
            [program, *arguments],
            cwd=self.root / cwd,
            env=self.environment,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE_SECONDS,
        )

    def lint(self, *arguments, **keywords):
        return self.run("lint", *arguments, **keywords)

    def rows(self, *arguments, **keywords):
        done = self.lint("--format=json", *arguments, **keywords)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    def outcomes(self, *arguments):
        """The rows of a rehearsal, whose exit status must agree with them."""
        done = self.run("rehearse", "--format=json", *arguments)
        assert done.returncode in (0, 1), done.stderr
        rows = json.loads(done.stdout)
        assert done.returncode == any(row["verdict"] in BAD_VERDICTS for row in rows)
        return rows

    def check(self, *arguments):
        """The findings of a check, whose exit status must agree with them."""
        done = self.run("check", "--format=json", *arguments)
        assert done.returncode in (0, 1), done.stderr
        rows = json.loads(done.stdout)
        assert done.returncode == any(row["severity"] != "low" for row in rows)
        self.warnings = done.stderr
        return rows

    def observed(self, schema, migration, *flags):
        """The rule, line and message of what only running one file can show."""
        self.write({"schema.sql": schema, "m/1_a.sql": migration})
        return [
            (row["rule"], row["line"], row["message"])
            for row in self.check("--schema=schema.sql", *flags, "m")
            if row["rule"] in OBSERVED_RULES
        ]

    def findings(self, *arguments, **keywords):
        """The file and rule of each finding above low."""
        return [
            (row["file"], row["rule"])
            for row in self.rows(*arguments, **keywords)
            if row["severity"] != "low"
        ]

    def rules(self, *arguments, **keywords):
        return [rule for _, rule in self.findings(*arguments, **keywords)]

    def error(self, *arguments, **keywords):
        """The message of a lint that cannot run."""
        done = self.lint(*arguments, **keywords)
        assert (done.returncode, done.stdout) == (2, ""), done.stderr
        return done.stderr

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(
            ["git", *identity, *arguments],
            cwd=self.root,
            env=self.environment | {"GIT_CONFIG_GLOBAL": os.devnull},
            check=True,
            capture_output=True,
        )

    def commit(self):
        self.git("init")
        self.git("add", ".")
        self.git("commit", "--message=Change")
