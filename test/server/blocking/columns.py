"""Families of cases that change a column's type, add a column, or constrain one."""

import re

# Each is made in a case whose SQL has its name.  Later ones may use earlier ones.
DEFINITIONS = {
    "mood": "TYPE mood AS ENUM ('ok', 'bad')",
    "pair": "TYPE pair AS (a int, b int)",
    "d_int": "DOMAIN d_int AS int",
    "d_positive": "DOMAIN d_positive AS int CHECK (VALUE > 0)",
    "d_nested": "DOMAIN d_nested AS d_int",
    "d_over_positive": "DOMAIN d_over_positive AS d_positive",
    "d_text": "DOMAIN d_text AS text",
    "d_collated": 'DOMAIN d_collated AS text COLLATE "C"',
    "d_short": "DOMAIN d_short AS varchar(20)",
    "d_long": "DOMAIN d_long AS varchar(40)",
    "d_over_short": "DOMAIN d_over_short AS d_short",
    "d_word": "DOMAIN d_word AS varchar(40) CHECK (VALUE <> '')",
    "d_price": "DOMAIN d_price AS numeric(10,2)",
    "d_list": "DOMAIN d_list AS int[]",
    "d_moment": "DOMAIN d_moment AS timestamp",
    "d_required": "DOMAIN d_required AS int NOT NULL DEFAULT 1",
    "d_seven": "DOMAIN d_seven AS int DEFAULT 7",
    "d_token": "DOMAIN d_token AS uuid DEFAULT gen_random_uuid()",
    "d_over_token": "DOMAIN d_over_token AS d_token",
    "counter": "SEQUENCE counter",
}

FUNCTIONS = {
    "pl_volatile": "LANGUAGE plpgsql AS 'BEGIN RETURN 1; END'",
    "pl_stable": "LANGUAGE plpgsql STABLE AS 'BEGIN RETURN 1; END'",
    "pl_immutable": "LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN 1; END'",
    "sql_constant": "LANGUAGE sql AS 'SELECT 1'",
    "sql_return": "RETURN 1 + 1",
    "sql_atomic": "BEGIN ATOMIC SELECT 1; END",
    "sql_strict": "LANGUAGE sql STRICT AS 'SELECT 1'",
    "sql_random": "LANGUAGE sql AS 'SELECT 1 + random()::int'",
    "sql_lying": "LANGUAGE sql STABLE AS 'SELECT 1 + random()::int'",
    "sql_definer": "LANGUAGE sql SECURITY DEFINER AS 'SELECT 1'",
    "sql_setting": "LANGUAGE sql SET work_mem = '1MB' AS 'SELECT 1'",
    "sql_from": "LANGUAGE sql AS 'SELECT n FROM generate_series(1, 1) AS n'",
    "sql_subquery": "LANGUAGE sql AS 'SELECT (SELECT 1)'",
    "sql_aggregate": "LANGUAGE sql AS 'SELECT max(1)'",
    "sql_twice": "LANGUAGE sql AS 'SELECT 2; SELECT 1'",
    "sql_on_stable": "LANGUAGE sql AS 'SELECT pl_stable()'",
    "sql_on_volatile": "LANGUAGE sql AS 'SELECT pl_volatile()'",
    "sql_on_constant": "LANGUAGE sql AS 'SELECT sql_constant()'",
}
DEFINITIONS |= {f: f"FUNCTION {f}() RETURNS int {how}" for f, how in FUNCTIONS.items()}

# Types that people change one into another.  A "|" separates them.
KINDRED_TYPES = [
    "text|varchar|varchar(20)|varchar(40)|character varying(10)|char(20)|char(40)"
    "|bpchar|name|d_text|d_short|d_long|d_over_short|d_word|d_collated",
    "text|varchar|varchar(20)|varchar(40)",
    "smallint|int|int4|bigint|oid|regclass|d_int|d_positive|d_nested|d_over_positive",
    "numeric|numeric(10)|numeric(12,0)|numeric(10,2)|decimal(12,2)|numeric(12,4)"
    "|numeric(8,2)|d_price|real|double precision|float(10)|money",
    "timestamp|timestamp(0)|timestamp(3)|timestamp(6)|timestamptz|timestamptz(3)"
    "|timestamp(6) with time zone|date|d_moment",
    "time|time(2)|time(6)|timetz|timetz(2)|timetz(4)",
    "interval|interval(2)|interval(6)|interval year|interval day|interval hour"
    "|interval day to second|interval day to second(2)|interval second(4)",
    "bit(4)|bit(8)|varbit|varbit(4)|varbit(8)",
    "inet|cidr|macaddr|macaddr8",
    "json|jsonb|text|xml|bytea|uuid|boolean|mood|pair|tsvector|int4range",
    "text[]|varchar[]|varchar(20)[]|varchar(40)[]|int[]|bigint[]|d_list|d_int[]"
    "|d_positive[]|mood[]|numeric[]|numeric(10,2)[]",
]
TYPES = sorted({name for kin in KINDRED_TYPES for name in kin.split("|")})
COLLATABLE = re.compile("text|char|name|d_(short|long|over_short|word|collated)")

TIME_ZONES = ["'UTC'", "'Etc/UTC'", "'GMT'", "0", "'Europe/London'", "'Etc/GMT+3'"]


def define_what_is_used(case):
    text = " ".join(case.schema + case.migration)
    for name, definition in reversed(DEFINITIONS.items()):
        if re.search(rf"\b{name}\b", text):
            case.schema.insert(0, f"CREATE {definition}")
            text += f" {definition}"


def collation(case, type):
    if COLLATABLE.search(type) and case.chance(0.2):
        return " COLLATE " + case.pick('"C"', '"POSIX"', '"default"')
    return ""


def dependents(case, type):
    """Indexes and checks that a change to column v may have to rebuild."""
    return case.some(
        2,
        "CREATE INDEX ON t (v)",
        "CREATE INDEX ON t (v DESC NULLS LAST)",
        "CREATE UNIQUE INDEX ON t (id, v)",
        "CREATE INDEX ON t USING hash (v)",
        "CREATE INDEX ON t (id) INCLUDE (v)",
        "CREATE INDEX ON t ((v IS NULL))",
        "CREATE INDEX ON t (v, (id + 1))",
        "CREATE INDEX ON t ((id + 1))",
        "CREATE INDEX ON t (id) WHERE v IS NULL",
        "CREATE INDEX ON t (v) WHERE id > 0",
        'CREATE INDEX ON t (v COLLATE "C")' if COLLATABLE.search(type) else "",
        "CREATE INDEX ON t (v text_pattern_ops)" if "varchar" in type else "",
        "CREATE INDEX ON t USING gin (v)" if "[]" in type else "",
        "ALTER TABLE t ADD UNIQUE (v)",
        "ALTER TABLE t ADD CHECK (v IS NULL OR id > 0)",
        "ALTER TABLE t ADD CHECK (v IS NULL OR id > 0) NOT VALID",
        "ALTER TABLE t ADD CHECK (id > 0)",
        "CREATE STATISTICS stats ON id, v FROM t",
    )


def using(case, new):
    forms = ["v", "(v)", "t.v", f"v::{new}", f"CAST(v AS {new})", f"v::text::{new}"]
    forms += [f"v::varchar::{new}", f"coalesce(v, v)::{new}", "NULL"]
    if COLLATABLE.search(new):
        forms.append('v COLLATE "C"')
    if "timestamp" in new:
        forms.append("v AT TIME ZONE 'UTC'")
    return case.maybe(f" USING {case.pick(*forms)}", 0.4)


def retype(case, old, new):
    # Nulls survive any cast, and the server does the same work for them.
    case.table("t", f"id int PRIMARY KEY, v {old}{collation(case, old)}", "g")
    case.given(*dependents(case, old))
    if "timestamp" in old + new and case.chance(0.7):
        form = case.pick("SET timezone =", "SET LOCAL TIME ZONE", "SET TimeZone TO")
        case.run(f"{form} {case.pick(*TIME_ZONES)}")
    verb = case.pick("ALTER v TYPE", "ALTER COLUMN v SET DATA TYPE")
    case.run(f"ALTER TABLE t {verb} {new}{collation(case, new)}{using(case, new)}")
    define_what_is_used(case)


def kindred_types(case):
    kin = case.pick(*KINDRED_TYPES).split("|")
    retype(case, case.pick(*kin), case.pick(*kin))


def any_types(case):
    retype(case, case.pick(*TYPES), case.pick(*TYPES))


def retype_key(case):
    """Changes a column at either end of a foreign key."""
    kin = case.pick(
        ["varchar(20)", "varchar(40)", "varchar", "text", "d_text"],
        ["int", "bigint", "d_int"],
        ["numeric(10,2)", "numeric(12,2)", "numeric"],
    )
    case.table("p", f"v {case.pick(*kin)} PRIMARY KEY", "g")
    case.table("t", f"id int PRIMARY KEY, v {case.pick(*kin)}")
    case.given(
        f"ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES p{case.maybe(' NOT VALID', 0.3)}"
    )
    case.run(f"ALTER TABLE {case.pick('t', 'p')} ALTER v TYPE {case.pick(*kin)}")
    define_what_is_used(case)


def column_default(case):
    """A type and a default for it."""
    call = case.pick(*FUNCTIONS) + "()"
    return case.pick(
        ("int", call),
        ("int", call),
        ("int", case.pick(f"1 + {call}", f"coalesce({call}, 2)", f"public.{call}")),
        ("int", case.pick("1", "NULL", "NULL::int", "abs(-1)", "(1 + random())::int")),
        ("int", f"CASE WHEN now() > 'epoch' THEN {call} ELSE 1 END"),
        ("bigint", case.pick("nextval('counter')", "txid_current()", "1")),
        ("bigint", "extract(epoch FROM now())"),
        ("text", case.pick("''", "current_user", "md5(random()::text)", "timeofday()")),
        ("text", case.pick("to_char(now(), 'YYYY')", "concat('a', 1)", "version()")),
        ("uuid", case.pick("gen_random_uuid()", "md5('')::uuid")),
        ("timestamptz", case.pick("now()", "CURRENT_TIMESTAMP", "clock_timestamp()")),
        ("timestamp", case.pick("statement_timestamp()", "now() AT TIME ZONE 'UTC'")),
        ("jsonb", case.pick("'{}'", "jsonb_build_object('a', 1)")),
        ("int[]", case.pick("'{}'", "ARRAY[1, 2]", f"ARRAY[{call}]")),
        ("mood", "'ok'"),
        ("int", case.pick("1::d_positive", "1::d_int")),
        (case.pick("d_int", "d_positive", "d_seven", "d_required"), "1"),
        ("d_token", case.pick("NULL", "md5('')::uuid")),
    )


def column_definition(case):
    type, default = column_default(case)
    return case.pick(
        f"{type} DEFAULT {default}",
        f"{type} DEFAULT {default}",
        f"{type} DEFAULT {default}",
        case.pick(*TYPES),
        case.pick("int", "d_required", "d_seven", "d_token", "d_over_token"),
        case.pick("int", "int DEFAULT 1", "int DEFAULT NULL"),
        case.pick(
            "serial",
            "bigserial",
            "int GENERATED ALWAYS AS IDENTITY",
            "bigint GENERATED BY DEFAULT AS IDENTITY (START 1)",
            "int GENERATED ALWAYS AS (id + 0) STORED",
            "int GENERATED ALWAYS AS (id + 0) VIRTUAL",
        ),
    )


def add_column(case):
    case.table("p", "id int PRIMARY KEY", "g")
    case.table("t", case.pick("id int PRIMARY KEY, v int", "id int, v int"))
    commands = []
    for name in case.pick(["c"], ["c"], ["c"], ["c", "d"], ["v"]):
        definition = column_definition(case)
        extras = ["NOT NULL", "UNIQUE", f"CHECK ({name} IS NOT NULL OR id > 0)"]
        if re.match(r"int |int$|\w*serial", definition):
            extras += ["REFERENCES p", "REFERENCES p (id) DEFERRABLE", "PRIMARY KEY"]
        extra = case.maybe(f"CONSTRAINT {name}_k ", 0.3) + case.pick(*extras)
        verb = "ADD IF NOT EXISTS" if name == "v" else case.pick("ADD", "ADD COLUMN")
        commands.append(f"{verb} {name} {definition}{case.maybe(' ' + extra, 0.4)}")
    case.run(f"ALTER TABLE t {', '.join(commands)}")
    define_what_is_used(case)


def changed_function(case):
    """Adds a column whose default calls a function that has been changed."""
    name = case.pick(*FUNCTIONS)
    case.table("t")
    case.given_or_run(
        case.pick(
            f"ALTER FUNCTION {name}() {case.pick('STABLE', 'VOLATILE', 'IMMUTABLE')}",
            f"ALTER FUNCTION {name} SECURITY {case.pick('DEFINER', 'INVOKER')}",
            f"CREATE OR REPLACE FUNCTION {name}() RETURNS int "
            + FUNCTIONS[case.pick("pl_volatile", "pl_stable", "sql_constant")],
            f"CREATE FUNCTION {name}(int) RETURNS int {FUNCTIONS['pl_volatile']}",
        )
    )
    case.run(f"ALTER TABLE t ADD c int DEFAULT {name}()")
    define_what_is_used(case)


def null_check(case):
    return case.pick(
        "v IS NOT NULL",
        "v IS NOT NULL",
        "v NOTNULL",
        "t.v IS NOT NULL",
        "NOT v IS NULL",
        "NOT (v IS NULL OR w IS NULL)",
        "NOT (v IS NULL AND w IS NULL)",
        "v IS NOT NULL AND v > 0",
        "w > 0 AND (id > 0 AND v IS NOT NULL)",
        "v IS NOT NULL OR w IS NOT NULL",
        "(v IS NOT NULL AND w > 0) OR (v IS NOT NULL AND w < 0)",
        "v IS DISTINCT FROM NULL",
        "(v IS NOT NULL) = true",
        "(v IS NOT NULL) IS TRUE",
        "(v, w) IS NOT NULL",
        "v::bigint IS NOT NULL",
        "v + 1 IS NOT NULL",
        "coalesce(v, 0) > 0",
        "num_nulls(v) = 0",
        "w IS NOT NULL",
        "v > 0",
    )


def set_not_null(case):
    case.table("t", f"id int, v int{case.maybe(' NOT NULL', 0.1)}, w int", "g, g, g")
    case.given("CREATE UNIQUE INDEX u ON t (v)")
    check = f"ALTER TABLE t ADD CONSTRAINT k CHECK ({null_check(case)})"
    if case.chance(0.6):
        case.given(check)
    elif case.chance(0.8):
        case.given(f"{check} NOT VALID")
        case.given_or_run(case.maybe("ALTER TABLE t VALIDATE CONSTRAINT k"))
    case.given_or_run(
        *case.pick(
            *[[]] * 6,
            ["ALTER TABLE t DROP CONSTRAINT IF EXISTS k"],
            ["ALTER TABLE t ALTER v DROP NOT NULL"],
            [f"ALTER TABLE t RENAME {a} TO {b}" for a, b in ("vx", "wv", "xw")],
        )
    )
    command = case.pick(
        *["ALTER v SET NOT NULL"] * 4,
        "ALTER v SET NOT NULL, ALTER w SET NOT NULL",
        "ALTER v SET NOT NULL, DROP CONSTRAINT IF EXISTS k",
        "ADD PRIMARY KEY USING INDEX u",
        "ADD CONSTRAINT key UNIQUE USING INDEX u",
        "ADD PRIMARY KEY (v)",
        "ADD CONSTRAINT n NOT NULL v",
        "ADD CONSTRAINT n NOT NULL v NOT VALID",
    )
    case.run(f"ALTER TABLE t {command}")


def alter_domain(case):
    domain = case.pick("d_int", "d_positive")
    type = case.pick(domain, domain, "d_nested", "d_over_positive", "int")
    case.table("t", f"id int PRIMARY KEY, v {type}")
    add = f"ALTER DOMAIN {domain} ADD CONSTRAINT k CHECK (VALUE < 999)"
    case.given(case.maybe(f"{add}{case.maybe(' NOT VALID')}", 0.3))
    case.given(case.maybe(f"ALTER DOMAIN {domain} SET NOT NULL", 0.2))
    action = case.pick(
        "ADD CHECK (VALUE <> 0)",
        "ADD CONSTRAINT c CHECK (VALUE <> 0) NOT VALID",
        "VALIDATE CONSTRAINT k",
        "SET NOT NULL",
        "DROP NOT NULL",
        "SET DEFAULT 1 + random()::int",
        "DROP CONSTRAINT IF EXISTS k",
        "DROP CONSTRAINT IF EXISTS d_positive_check",
    )
    case.run(f"ALTER DOMAIN {domain} {action}")
    case.run(
        case.pick(
            "",
            f"ALTER TABLE t ADD c {domain}",
            f"ALTER TABLE t ALTER id TYPE {domain}",
        )
    )
    define_what_is_used(case)


FAMILIES = {
    kindred_types: 20,
    any_types: 5,
    retype_key: 3,
    add_column: 14,
    changed_function: 2,
    set_not_null: 6,
    alter_domain: 3,
}
