-- The linter's SQL interface: rows, files, deploys, options and ignores.
\i test/sql/include/lint.sql
\set VERBOSITY terse
SELECT 'CREATE TABLE account (id int PRIMARY KEY, note text, city text)' AS schema \gset

CREATE FUNCTION pg_temp.told(files jsonb, options jsonb DEFAULT '{}') RETURNS SETOF text
LANGUAGE sql AS $$
    SELECT format('%s:%s %s', file, line, rule) FROM idemkey.lint_files(files, options)
    WHERE rule <> 'lock-timeout'
$$;

-- The columns.  The phase is the statement's own.
\pset tuples_only off
SELECT file, line, col, rule, hazard, severity, effort, phase,
    replace(message, split_part(current_setting('server_version'), '.', 1), 'N') AS message, fix
FROM idemkey.lint(E'SELECT ''é''; oops', 'a.sql');
SELECT file IS NULL AS unnamed, line, col, rule, hazard, severity, effort, phase
FROM idemkey.lint(E'\n  ALTER TABLE nowhere DROP c', NULL, NULL);
SELECT * FROM idemkey.lint_rules WHERE rule = 'drop-not-null';
\pset tuples_only on
SELECT count(*) = count(DISTINCT rule), count(DISTINCT hazard) FROM idemkey.lint_rules;

-- Nothing is fine, but null is not.
SELECT count(*) FROM idemkey.lint('');
SELECT count(*) FROM idemkey.lint_files('[]');
SELECT idemkey.lint(NULL);
SELECT idemkey.lint_files(NULL);

-- Rows come by file and then by place, whenever they were found.
SELECT pg_temp.told('[
    {"name": "z", "deploy": 1, "script": "CREATE TABLE p (idempotency_key text);\noops;"},
    {"name": "a", "deploy": 1, "script": "-- idemkey: ignore-file data-loss\nTABLE p; VACUUM"}]');

-- A table is new for as long as consecutive files have the same deploy.
SELECT pg_temp.told('[
    {"name": "1", "deploy": "x", "script": "CREATE TABLE t (a int, b int, c int, d int)"},
    {"name": "1 down", "role": "down", "script": ""},
    {"name": "2", "deploy": "x", "script": "ALTER TABLE t RENAME a TO w"},
    {"name": "3", "deploy": 7, "script": "ALTER TABLE t RENAME b TO x"},
    {"name": "4", "deploy": "x", "script": "ALTER TABLE t RENAME c TO y"}]');
SELECT pg_temp.told('[
    {"name": "1", "script": "CREATE TABLE t (a int)"},
    {"name": "2", "deploy": null, "script": "ALTER TABLE t RENAME a TO b"}]');

-- History is read past its errors, and only an edit of it is told.
SELECT pg_temp.told('[
    {"name": "1", "role": "history", "script": "oops; DROP TABLE x; CREATE TABLE t (a varchar(5))"},
    {"name": "2", "role": "history", "edited": true, "script": "-- idemkey: ignore data-loss"},
    {"name": "3", "role": "down", "edited": true, "script": "DROP TABLE t"},
    {"name": "4", "edited": true, "script": "\nALTER TABLE t ALTER a TYPE varchar(9)"},
    {"name": "5", "edited": false, "script": ""}]');

-- A down file is a recovery path: by name, else for its deploy, else for the file before.
CREATE FUNCTION pg_temp.unrecoverable(files jsonb) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(file, ' '), 'none')
    FROM idemkey.lint_files((
        SELECT jsonb_agg(jsonb_build_object('script',
            E'-- idemkey: phase contract\nDROP TABLE t' || n) || file ORDER BY n)
        FROM jsonb_array_elements(files) WITH ORDINALITY AS f (file, n)))
    WHERE rule = 'no-recovery-path'
$$;
SELECT pg_temp.unrecoverable('[{"name": "2_b.down.sql", "role": "down"},
    {"name": "1_a.up.sql"}, {"name": "2_b.up.sql"}, {"name": "3_c.up.sql"}]');
SELECT pg_temp.unrecoverable('[{"name": "V1__a.sql"}, {"name": "V2__b.sql"}, {"name": "U1__a.sql"}]');
SELECT pg_temp.unrecoverable('[{"name": "a", "deploy": 1}, {"name": "b", "deploy": 1},
    {"name": "c", "deploy": 2}, {"name": "undo", "deploy": 1, "role": "down"}]');
SELECT pg_temp.unrecoverable('[{"name": "a"}, {"name": "b"}, {"name": "undo", "role": "down"}]');
SELECT pg_temp.unrecoverable('[{"name": "1_a.up.sql"},
    {"name": "1_a.down.sql", "role": "down", "script": "-- nothing to do\n"}]');
SELECT count(*) FROM idemkey.lint('DROP TABLE t', '1_a.down.sql');

-- The transaction: a file's own setting, then its pattern's, then the run's.
SELECT pg_temp.told('[
    {"name": "a", "script": "VACUUM; VACUUM"},
    {"name": "b", "script": "SELECT 1; VACUUM"},
    {"name": "b", "script": "VACUUM; VACUUM", "transaction": false},
    {"name": "c", "script": "SELECT 1; VACUUM", "transaction": "on"}]',
    '{"transaction": "off", "files": {"b": {"transaction": true}}}');

-- Variables
SELECT message FROM idemkey.lint('DROP INDEX ${s}.i${n}', options => '{"var": {"s": "app", "n": 1}}');
SELECT message FROM idemkey.lint('DROP INDEX ${s}.i', options => '{"vars": {"s": "app"}}');

-- Excludes take rules and hazards.
\set risky 'ALTER TABLE account RENAME note TO remark;\nCREATE INDEX i ON account (city);'
SELECT lint(:'schema', :'risky');
SELECT lint(:'schema', :'risky', options => '{"exclude": ["rename-column"]}');
SELECT lint(:'schema', :'risky', options => '{"exclude": "blocking, rename-column,"}');
SELECT lint(:'schema', 'SELECT 1', options => '{"db": "x", "since": "main", "schema": "s.sql",
    "fail-on": "low", "fail_on": "low", "pg-config": "p", "format": "json", "exclude": null}');

-- Patterns match whole components at the end of a name.
SELECT pattern, NOT EXISTS (
    SELECT FROM idemkey.lint('TRUNCATE t', '/app/db/[x]/10_a.sql', jsonb_build_object(
        'files', jsonb_build_object(pattern, '{"ignore": ["data-loss"]}'::jsonb)))
    WHERE rule = 'data-loss')
FROM unnest(ARRAY['10_a.sql', './db/[x]/10_a.sql', '/app/db/[x]/10_a.sql', '*.sql', '1?_[a-c].sql',
    'db/*/*', 'app/**', 'db/**/[x]/*.sql', '**/app/**/*.sql',
    '0_a.sql', 'db', 'db/*.sql', 'b/[x]/10_a.sql', 'x/app/db/*/*', 'other/**']) AS pattern;

-- Options stand in for comments.  Lists add up, and the longest pattern wins.
SELECT lint(:'schema', 'ALTER TABLE account DROP note', '1.sql',
    '{"files": {"1.sql": {"phase": "contract"}}}');
SELECT lint(:'schema', 'ALTER TABLE account DROP note', '1.sql',
    '{"files": {"1.sql": {"phase": "contract"}, "*": {"phase": "expand", "recovery": "a backup"}}}');
SELECT lint(:'schema', :'risky', '1.sql',
    '{"files": {"1.sql": {"ignore": ["rename-column", "data-loss"]}, "*": {"ignore": "blocking"}}}');
SELECT lint(:'schema', E'ALTER TABLE account ADD "Zip" text;\n-- deploy 2:\nALTER TABLE account ALTER "Zip" SET NOT NULL',
    options => o, about => 'missing-backfill')
FROM unnest('{"{}"}'::jsonb[] || '{"files": {"*": {"backfilled": ["Account.\"Zip\""]}}}'::jsonb) AS o;

-- Precedence comes before ignores, so silencing a finding brings out no other.
SELECT cases(:'schema', $cases$
drop-column   | ALTER TABLE account DROP note
-             | ALTER TABLE account DROP note -- idemkey: ignore drop-column
-             | ALTER TABLE account DROP note -- idemkey: ignore compatibility -- agreed
drop-column   | ALTER TABLE account DROP note -- idemkey: ignore no-recovery-path
drop-column   | ALTER TABLE account DROP note, DROP city
drop-column   | ALTER TABLE account DROP note, ADD zip text NOT NULL
drop-column:3 | -- idemkey: ignore drop-column
              | ALTER TABLE account DROP note;
              | ALTER TABLE account DROP city;
-             | ALTER TABLE account DROP note;
              | ALTER TABLE account DROP city;
              | -- idemkey: ignore-file drop-column
-             | -- idemkey: ignore drop-column
              | DO $$ BEGIN ALTER TABLE account DROP note; END $$
$cases$);
SELECT lint(:'schema', 'ALTER TABLE account DROP note', options => '{"exclude": "drop-column"}');
SELECT lint(:'schema', $$UPDATE account SET note = CASE note WHEN 'a' THEN 'b' WHEN 'b' THEN 'a' END WHERE id = 1$$);

-- Every mistake in the arguments is 22023, and names its place.
CREATE FUNCTION pg_temp.refusal(files jsonb, options jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM idemkey.lint_files(files, options);
    RETURN 'accepted';
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN SQLERRM;
END $$;
SELECT pg_temp.refusal('[]', options::jsonb) FROM unnest(ARRAY[
    '[]',
    '"off"',
    '{"exlude": []}',
    '{"exclude": ["drop-colum"]}',
    '{"exclude": [1]}',
    '{"exclude": {}}',
    '{"transaction": "maybe"}',
    '{"runner": "make"}',
    '{"severity": {"drop-colum": "low"}}',
    '{"severity": {"drop-column": "mild"}}',
    '{"small_tables": ["a.b.c"]}',
    '{"small_rows": "1e3"}',
    '{"var": ["a=b"]}',
    '{"var": {"a": {}}}',
    '{"files": []}',
    '{"files": {"./": {}}}',
    '{"files": {"a.sql": ["drop-table"]}}',
    '{"files": {"a.sql": {"ignores": []}}}',
    '{"files": {"a.sql": {"ignore": ["all"]}}}',
    '{"files": {"a.sql": {"phase": "backfill"}}}',
    '{"files": {"a.sql": {"recovery": " "}}}',
    '{"files": {"a.sql": {"backfilled": ["city"]}}}'
]) AS options;
SELECT pg_temp.refusal(files::jsonb, '{}') FROM unnest(ARRAY[
    'null',
    '{"script": "SELECT 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15"}',
    '["SELECT 1"]',
    '[{"name": "a"}]',
    '[{"script": ""}, {"script": null}]',
    '[{"script": 1}]',
    '[{"script": "", "name": 1}]',
    '[{"script": "", "role": "up"}]',
    '[{"script": "", "deploy": [1]}]',
    '[{"script": "", "edited": "yes"}]',
    '[{"script": "", "path": "a"}]'
]) AS files;
