"""Makes schemas, and migrations for them, from a seed.

A family is a function that fills in a Case.  It need not know what the server
will do with the SQL, nor even be sure that the server will accept it.
"""

import random

ROWS = 40

# Reading this last shows which locks the migration has left held.
BYSTANDER = "SELECT sum(id) FROM public.bystander"


class Case:
    def __init__(self, seed):
        self.seed = seed
        self.random = random.Random(seed)
        self.schema = []
        self.migration = []

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def maybe(self, text, probability=0.5):
        return text if self.chance(probability) else ""

    def some(self, most, *choices):
        return self.random.sample(choices, self.random.randint(0, most))

    def given(self, *statements):
        self.schema += filter(None, statements)

    def run(self, *statements):
        self.migration += filter(None, statements)

    def given_or_run(self, *statements):
        """Puts the statements in the schema, or at times in the migration itself."""
        (self.run if self.migration or self.chance(0.2) else self.given)(*statements)

    def fill(self, table, values="g", first=1):
        rows = f"generate_series({first}, {first + ROWS - 1}) AS g"
        self.given(f"INSERT INTO {table} SELECT {values} FROM {rows}")

    def table(self, name, columns="id int PRIMARY KEY, v int", values="g, g", first=1):
        self.given(f"CREATE TABLE {name} ({columns})")
        self.fill(name, values, first)

    def __str__(self):
        schema, migration = map(script, (self.schema, self.migration))
        return f"-- case {self.seed}\n{schema}-- migration\n{migration}"


def script(statements):
    """One statement a line, so that a finding's line says which it is about."""
    return "".join(f"{statement};\n" for statement in statements)


def in_do_block(case, statement):
    quoted = statement.replace("'", "''")
    body = case.pick(
        f"{statement};",
        f"EXECUTE '{quoted}';",
        f"IF NOT EXISTS (SELECT FROM pg_class WHERE oid = 1) THEN {statement}; END IF;",
        f"BEGIN {statement}; EXCEPTION WHEN duplicate_object THEN NULL; END;",
    )
    return f"DO $do$ BEGIN {body} END $do$"


def generate(families, seed):
    """Makes a case of one of the families, which are given with their weights."""
    case = Case(seed)
    [family] = case.random.choices(list(families), families.values())
    family(case)
    if case.chance(0.1) and not case.migration[-1].startswith(("SELECT", "DO", "WITH")):
        case.run(in_do_block(case, case.migration.pop()))
    case.table("public.bystander", "id int", "g")
    case.run(BYSTANDER)
    return case
