-- The migration linter.  It only reads the catalog, so anyone may call it.  It is
-- not strict, since a null script must be an error and not a lack of findings.

CREATE FUNCTION idemkey.lint(script text, name text DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS TABLE (
    file text,
    line integer,
    col integer,
    rule text,
    hazard text,
    severity text,
    effort text,
    phase text,
    message text,
    fix text
)
    LANGUAGE c STABLE ROWS 10
    AS 'MODULE_PATHNAME', 'idemkey_lint';
COMMENT ON FUNCTION idemkey.lint IS
    'what is unsafe about a migration, given the schema of this database';

CREATE FUNCTION idemkey.lint_files(files jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
    file text,
    line integer,
    col integer,
    rule text,
    hazard text,
    severity text,
    effort text,
    phase text,
    message text,
    fix text
)
    LANGUAGE c STABLE ROWS 100
    AS 'MODULE_PATHNAME', 'idemkey_lint_files';
COMMENT ON FUNCTION idemkey.lint_files IS
    'what is unsafe about a series of migrations, each read after those before it';

CREATE FUNCTION idemkey.list_lint_rules()
RETURNS TABLE (
    rule text,
    hazard text,
    severity text,
    effort text,
    summary text,
    harm text,
    advice text
)
    LANGUAGE c STABLE PARALLEL SAFE ROWS 40
    AS 'MODULE_PATHNAME', 'idemkey_list_lint_rules';
COMMENT ON FUNCTION idemkey.list_lint_rules IS
    'internal: the rows of the view lint_rules';

CREATE VIEW idemkey.lint_rules AS SELECT * FROM idemkey.list_lint_rules();
COMMENT ON VIEW idemkey.lint_rules IS
    'the rules of the migration linter';

CREATE FUNCTION idemkey.list_statements(files jsonb, options jsonb, down boolean)
RETURNS TABLE (
    line integer,
    statement text,
    data text,
    obstacle text,
    resumes boolean,
    traits integer,
    subject text,
    names text,
    query text,
    placeholders text
)
    LANGUAGE c STABLE STRICT ROWS 20
    AS 'MODULE_PATHNAME', 'idemkey_list_statements';
COMMENT ON FUNCTION idemkey.list_statements IS
    'internal: what the runner of one migration would send to the server';
