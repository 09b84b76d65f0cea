\set ECHO none
-- Helpers for the linter's tests, which begin with
--
--     \i test/sql/include/lint.sql
--     SELECT $$CREATE TABLE account (id int, note text)$$ AS schema \gset
--
-- lint() prints "LINE RULE" for each finding, or "no findings":
--
--     SELECT lint(:'schema', 'ALTER TABLE account DROP note', show => 'message fix');
--
--   schema     is read as history.
--   migration  is one deploy, or several that each begin "-- deploy N:".  Lines
--              are those of the whole text, less a newline that it begins with.
--   name, options  are as for idemkey.lint().
--   show       is any of the words message, fix, col, phase and lock-timeout.
--              That rule is left out unless it is named here or in "about".
--   about      keeps only these rules or hazards, such as 'rerun drop-table'.
--
-- cases() takes the same, but a table in place of the migration.  A row has the
-- rules expected, in order and each with an optional ":LINE", or "-" for none.
-- A row with nothing before the bar is another line of the same migration.  It
-- prints the cases that differ, and a count.
--
--     SELECT cases(:'schema', about => 'compatibility', cases => $cases$
--     drop-column   | ALTER TABLE account DROP note
--     -- A comment.
--     -             | ALTER TABLE account ADD city text
--     drop-table:2  | SELECT 1;
--                   | DROP TABLE account;
--     $cases$);
--
-- Both lint the fix of each finding that they keep, after the same schema and a
-- deploy at a time, and print "UNSAFE FIX" for anything above low.

\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE SCHEMA IF NOT EXISTS lint_test;
SET search_path = public, lint_test;

CREATE OR REPLACE FUNCTION lint_test.words(list text) RETURNS text[]
LANGUAGE sql AS $$
    SELECT array_remove(regexp_split_to_array(list, '[\s,]+'), '')
$$;

-- A syntax error names the server's version, and the tests run on several.
CREATE OR REPLACE FUNCTION lint_test.unversioned(message text) RETURNS text
LANGUAGE sql AS $$
    SELECT replace(message, ', as parsed by PostgreSQL ' || current_setting('server_version_num')::int / 10000, '')
$$;

-- The findings of a migration, with line numbers that run on across its deploys
CREATE OR REPLACE FUNCTION lint_test.findings(schema text, migration text, name text, options jsonb)
RETURNS TABLE (line int, col int, rule text, hazard text, severity text, phase text, message text, fix text)
LANGUAGE plpgsql AS $$
DECLARE
    files jsonb := jsonb_build_array(
        jsonb_build_object('name', 'schema.sql', 'script', schema, 'role', 'history'));
    offsets jsonb := '{}';
    lines int := 0;
    part text;
    file text;
BEGIN
    FOREACH part IN ARRAY regexp_split_to_array(migration, '(?n)^(?=-- deploy (?!1:)\d+:)') LOOP
        file := CASE lines WHEN 0 THEN '' ELSE 'after' || lines || '/' END || coalesce(name, 'migration.sql');
        files := files || jsonb_build_object('name', file, 'script', part);
        offsets := offsets || jsonb_build_object(file, lines);
        lines := lines + length(part) - length(replace(part, E'\n', ''));
    END LOOP;

    RETURN QUERY
        SELECT f.line + (offsets ->> f.file)::int, f.col, f.rule, f.hazard, f.severity,
            f.phase, lint_test.unversioned(f.message), f.fix
        FROM idemkey.lint_files(files, options) AS f;
END
$$;

CREATE OR REPLACE FUNCTION lint_test.wanted(rule text, hazard text, about text, show text)
RETURNS boolean LANGUAGE sql AS $$
    SELECT (about IS NULL OR ARRAY[rule, hazard] && lint_test.words(about))
        AND (rule <> 'lock-timeout'
            OR ARRAY[rule, hazard] && lint_test.words(concat(about, ' ', show)))
$$;

CREATE OR REPLACE FUNCTION lint_test.fix_faults(schema text, rule text, fix text, name text, options jsonb)
RETURNS SETOF text LANGUAGE sql AS $$
    SELECT format(E'!!! UNSAFE FIX for %s: %s at its line %s: %s\n%s', $2, f.rule, f.line, f.message, $3)
    FROM lint_test.findings(schema,
        regexp_replace(coalesce(fix, ''), '^-- Turn the runner.s transaction off.*', '-- idemkey: no-transaction', 'gn'), name,
        options - 'transaction' - 'exclude' - 'files'
            || CASE WHEN fix ~ 'metadata.toml' THEN '{"transaction": "off"}' ELSE '{}' END::jsonb) AS f
    WHERE f.severity <> 'low'
$$;

CREATE OR REPLACE FUNCTION lint_test.lint(schema text, migration text, name text DEFAULT NULL,
    options jsonb DEFAULT '{}', show text DEFAULT '', about text DEFAULT NULL)
RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    shown text[] := lint_test.words(show);
    f record;
BEGIN
    FOR f IN
        SELECT * FROM lint_test.findings(schema, regexp_replace(migration, '^\n', ''), name, options)
        WHERE lint_test.wanted(rule, hazard, about, show)
    LOOP
        RETURN NEXT concat(f.line,
            CASE WHEN 'col' = ANY (shown) THEN ':' || f.col END, ' ', f.rule,
            CASE WHEN 'phase' = ANY (shown) THEN ' (' || f.phase || ')' END,
            CASE WHEN 'message' = ANY (shown) THEN ': ' || f.message END);
        IF 'fix' = ANY (shown) THEN
            RETURN NEXT regexp_replace(rtrim(f.fix, E'\n'), '^(?=.)', '    ', 'gn');
        END IF;
        RETURN QUERY SELECT lint_test.fix_faults(schema, f.rule, f.fix, name, options);
    END LOOP;
    IF NOT FOUND THEN
        RETURN NEXT 'no findings';
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION lint_test.case_rows(cases text)
RETURNS TABLE (expected text[], migration text) LANGUAGE sql AS $$
    SELECT array_remove(lint_test.words(max(head)), '-'), string_agg(body, E'\n' ORDER BY n)
    FROM (
        SELECT n, head, body, count(nullif(head, '')) OVER (ORDER BY n) AS number
        FROM regexp_split_to_table(cases, '\n') WITH ORDINALITY AS t (entry, n),
            trim(split_part(entry, '|', 1)) AS head,
            regexp_replace(entry, '^[^|]*\| ?', '') AS body
        WHERE entry !~ '^\s*(--|$)'
    ) AS entries
    GROUP BY number ORDER BY number
$$;

CREATE OR REPLACE FUNCTION lint_test.cases(schema text, cases text, name text DEFAULT NULL,
    options jsonb DEFAULT '{}', show text DEFAULT '', about text DEFAULT NULL)
RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    c record;
    f record;
    got text[];
    total int := 0;
    wrong int := 0;
BEGIN
    FOR c IN SELECT * FROM lint_test.case_rows(cases) LOOP
        got := '{}';
        FOR f IN
            SELECT * FROM lint_test.findings(schema, c.migration, name, options)
            WHERE lint_test.wanted(rule, hazard, about, show)
        LOOP
            got := got || concat(f.rule,
                CASE WHEN c.expected[cardinality(got) + 1] LIKE '%:%' THEN ':' || f.line END);
            RETURN QUERY SELECT lint_test.fix_faults(schema, f.rule, f.fix, name, options);
        END LOOP;

        total := total + 1;
        IF got <> c.expected THEN
            wrong := wrong + 1;
            RETURN NEXT format(E'!!! WRONG: expected %s, got %s:\n%s', c.expected, got, c.migration);
        END IF;
    END LOOP;
    RETURN NEXT format('%s of %s cases as expected', total - wrong, total);
END
$$;

RESET client_min_messages;
\set ECHO all
