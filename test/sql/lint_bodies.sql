-- DO blocks and function bodies
\i test/sql/include/lint.sql
\i test/sql/include/body.sql

CREATE FUNCTION pg_temp.read(script text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT format('%s:%s %s', line, col, CASE hazard WHEN 'invalid' THEN unversioned(message) ELSE rule END)
    FROM idemkey.lint(script)
    WHERE rule IN ('drop-table', 'data-loss', 'repeated-update') OR hazard = 'invalid'
$$;

-- The whole grammar
SELECT pg_temp.server_error(:'body') IS NULL, pg_temp.lint_error(:'body') IS NULL;

-- Each mistake is one finding, and the server refuses it too
SELECT format('%-58s', body), pg_temp.server_error(body) IS NOT NULL, pg_temp.lint_error(body)
FROM unnest(ARRAY[
    '',
    'SELECT 1;',
    'BEGIN NULL;',
    'BEGIN NULL END',
    'BEGIN END; NULL;',
    'BEGIN; END',
    '<<a>> BEGIN END b',
    'DECLARE a int b int; BEGIN END',
    'DECLARE a; BEGIN END',
    'DECLARE a int := ; BEGIN END',
    'DECLARE a int; BEGIN a := 1 +; END',
    'DECLARE a int; BEGIN IF true THEN a := 1 END IF; END',
    'BEGIN IF true NULL; END IF; END',
    'BEGIN IF true THEN NULL; END; END',
    'BEGIN IF true THEN NULL; ELSE IF false THEN END IF; END',
    'BEGIN IF (true THEN NULL; END IF; END',
    'BEGIN WHILE true) LOOP END LOOP; END',
    'BEGIN FOR i IN 1.. LOOP END LOOP; END',
    'BEGIN PERFORM FROM FROM; END',
    'BEGIN RAISE NOTICE ''% %'', 1; END',
    'BEGIN RAISE ''a'', 1; END',
    'BEGIN RAISE NOTICE ''a; END',
    'BEGIN NULL; EXCEPTION others THEN END'
]) AS body;

-- Errors are where they are in the file, however the body is quoted
SELECT pg_temp.read($f$CREATE FUNCTION f() RETURNS int LANGUAGE sql AS $$ SELECT 'é';
  SELEKT 1 $$;
CREATE FUNCTION f() RETURNS int AS 'SELECT ''é'', ''''; SELEKT 1' LANGUAGE 'sql';
CREATE PROCEDURE p() LANGUAGE plpgsql AS E'BEGIN\n\tPERFORM \'\u00e9\x41\101\uD83D\uDE00\'; SELEKT 1; END';
DO U&'BEGIN PERFORM ''\00e9\+0000e9\\''; SELEKT 1; END';
DO 'BEGIN '
   'SELEKT 1; END';
DO $$ BEGIN EXECUTE 'SELECT ''a'' ' || 'FROM FROM'; END $$;
CREATE FUNCTION f() RETURNS int LANGUAGE plpython3u AS 'return 1';
CREATE FUNCTION f() RETURNS int LANGUAGE c AS 'library', 'f';$f$);

-- Defining a function runs nothing
SELECT count(*) FROM pg_temp.read($f$CREATE FUNCTION f(sql text) RETURNS void LANGUAGE plpgsql
AS $$ BEGIN DROP TABLE a; EXECUTE sql; END $$$f$);

-- A DO block runs every branch, and an error hides no later statement
SELECT pg_temp.read($f$DO LANGUAGE plpgsql $$
DECLARE
    c CURSOR FOR WITH gone AS (DELETE FROM a RETURNING 1) SELECT * FROM gone;
BEGIN
    IF x THEN DROP TABLE b; ELSIF y THEN DROP TABLE c; ELSE DROP TABLE d; END IF;
    CASE x WHEN 1 THEN DROP TABLE e; ELSE DROP TABLE f; END CASE;
    FOR r IN DELETE FROM g RETURNING 1 LOOP DROP TABLE h; END LOOP;
    DELETE FROM i RETURNING 1 INTO x;
    DROP TABEL j;
    BEGIN DROP TABLE k; EXCEPTION WHEN others THEN DROP TABLE l; END;
    DO 'BEGIN DROP TABLE m; END';
END $$$f$);

-- EXECUTE
SELECT pg_temp.read($f$DO $$ BEGIN
    EXECUTE 'DROP TABLE a; DROP TABLE b';
    EXECUTE $q$DROP $q$ || ('TABLE ' || 'c'::text);
    EXECUTE format('DROP TABLE %I.%s; SELECT %L, %1$L, 5 %% 2', 'My schema', 'd', 'it''s');
    EXECUTE concat('DROP TABLE ', quote_ident('e'), 2);
    EXECUTE 'DROP TABLE ' || name;
    EXECUTE format('DROP TABLE %I', name);
    EXECUTE format('DROP TABLE %I');
    FOR r IN EXECUTE query LOOP END LOOP;
END $$;
DO $$ print 1 $$ LANGUAGE plperl;$f$);

-- What keeps a second run from a statement
SELECT format('%-86s', body), count(rule) = 0
FROM unnest(ARRAY[
    '%s',
    'IF NOT EXISTS (SELECT FROM t) THEN %s END IF;',
    'IF EXISTS (SELECT FROM t) THEN NULL; ELSE %s END IF;',
    'IF NOT EXISTS (SELECT FROM t) THEN NULL; END IF; %s',
    'IF EXISTS (SELECT FROM t) THEN RETURN; END IF; %s',
    'BEGIN IF EXISTS (SELECT FROM t) THEN RETURN; END IF; END; %s',
    '%s IF EXISTS (SELECT FROM t) THEN RETURN; END IF;',
    'LOOP EXIT WHEN EXISTS (SELECT FROM t); %s END LOOP;',
    'LOOP EXIT WHEN EXISTS (SELECT FROM t); END LOOP; %s'
]) WITH ORDINALITY AS bodies (body, n)
LEFT JOIN idemkey.lint('DO $$ BEGIN ' || format(body, 'INSERT INTO t VALUES (1);') || ' END $$')
    ON rule = 'repeated-insert'
GROUP BY body, n ORDER BY n;

-- A step that fails on a second run shields the rest, unless that is caught
SELECT format('%-86s', body), count(rule) = 0
FROM unnest(ARRAY[
    '%s',
    '%s EXCEPTION WHEN duplicate_column THEN NULL;',
    '%s EXCEPTION WHEN SQLSTATE ''42701'' THEN NULL;',
    'BEGIN %s END; EXCEPTION WHEN OTHERS THEN RAISE NOTICE ''no'';',
    '%s EXCEPTION WHEN OTHERS THEN RAISE NOTICE ''no''; RAISE;',
    'BEGIN NULL; EXCEPTION WHEN OTHERS THEN NULL; END; %s'
]) WITH ORDINALITY AS bodies (body, n)
LEFT JOIN idemkey.lint('DO $$ BEGIN ' || format(body, 'ALTER TABLE t ADD c int;') || ' END $$; UPDATE t SET n = n + 1')
    ON rule = 'repeated-update'
GROUP BY body, n ORDER BY n;

-- Comments in a body
SELECT pg_temp.read($f$DO $$ BEGIN
    -- idemkey: ignore drop-table
    DROP TABLE a;
    DROP TABLE b;
    DROP TABLE c; -- idemkey: ignore drop-table
    -- idemkey: ignore drop-table
    IF x THEN DROP TABLE d; ELSE DROP TABLE e; END IF;
    DROP TABLE f;
    EXECUTE sql; -- idemkey: ignore not-analysed
    -- idemkey: ignore drop-table
    EXECUTE 'DROP TABLE g';
    NULL; -- idemkey: ignore drop-table
    -- idemkey: nonsense
END $$;
-- idemkey: ignore drop-table
DO $$ BEGIN DROP TABLE h; END $$;
DO E'BEGIN\n-- idemkey: ignore drop-table\nDROP TABLE i;\nDROP TABLE j; END';$f$);

-- Nesting
SELECT pg_temp.read('DO $$' || repeat('BEGIN ', depth) || 'DROP TABLE a;' || repeat('END; ', depth) || '$$')
FROM unnest(ARRAY[500, 100000]) AS depth;
