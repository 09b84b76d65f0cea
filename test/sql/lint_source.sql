-- Files as people have them.  A dropped table is the probe: its finding shows
-- that a statement was read, and where.
\i test/sql/include/lint.sql

CREATE FUNCTION pg_temp.read(script text, options jsonb DEFAULT '{}') RETURNS SETOF text
LANGUAGE sql AS $$
    SELECT format('%s:%s %s', line, col, CASE rule
        WHEN 'drop-table' THEN 'drop ' || substring(fix FROM '(?i)DROP TABLE (?:IF EXISTS )?([^;]*)')
        WHEN 'syntax-error' THEN unversioned(message)
        ELSE rule END)
    FROM idemkey.lint(script, NULL, options)
    WHERE rule = 'drop-table' OR hazard = 'invalid'
$$;

-- Nothing to read
SELECT count(*) FROM unnest(ARRAY['', ' ', ';;', E'\uFEFF', '-- a', '/* a /* b */ c */', E'\\echo a']) AS script,
    idemkey.lint(script);

-- A byte order mark, line ends, tabs and characters of several bytes
SELECT pg_temp.read(E'\uFEFFDROP TABLE a;');
SELECT pg_temp.read(E'-- a\r\nDROP TABLE a;\r-- b\rDROP TABLE b;\n\r\n\tDROP TABLE c');
SELECT pg_temp.read(E'SELECT ''é€😀''; DROP TABLE a;\nSELECT ''é€😀'' FROM FROM;');
SELECT pg_temp.read(repeat('SELECT ''é''; ', 1000) || 'DROP TABLE a');
SELECT replace(pg_temp.read(E'DROP\u00A0TABLE a;'), E'\u00A0', '~');

-- Semicolons that end nothing
SELECT pg_temp.read($f$SELECT ';', E'\';', U&';', "a;""", $$;$$, $a$ $$; $a$, a$b$ /* ; /* ; */ ; */ -- ;
FROM t; DROP TABLE a;
SELECT E'a'
  '\'; DROP TABLE no;'; SELECT '\'; DROP TABLE b;
CREATE RULE r AS ON INSERT TO t DO ALSO (UPDATE u SET a = 1; NOTIFY u;); DROP TABLE c;
CREATE FUNCTION f() RETURNS int LANGUAGE sql BEGIN ATOMIC
  SELECT CASE WHEN true THEN 1 END AS end; SELECT t.case FROM t;
END; DROP TABLE d;$f$);

-- An error is one finding, and the next statement is read
SELECT pg_temp.read($f$CREATE TABEL t (a int); DROP TABLE a;
CREATE TABLE t (a int; DROP TABLE b;
CREATE TABLE t (a int)); DROP TABLE c;
CREATE TABLE t (a int; b int); DROP TABLE d;
CREATE RULE r AS ON INSERT TO t DO (NOTIFY u; DROP TABLE e;
CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; DROP TABLE f;
SELECT 1 LIMIT 1, 2; SELECT ""; SELECT 1 \ 2; DROP TABLE g;$f$);
SELECT pg_temp.read(E'DROP TABLE a;\nSELECT ' || opener || E'one;\nDROP TABLE b;')
FROM unnest(ARRAY['''', '"', '$$', '/*']) AS opener;

-- Only servers before 16 need the alias, and all read the statement
SELECT rule, line FROM idemkey.lint('UPDATE t SET n = n + 1 FROM (SELECT 1), (VALUES (2))')
WHERE rule IN ('repeated-update', 'syntax-error');

-- Nesting, for the parser and for whatever walks the tree
SELECT pg_temp.read('SELECT ' || repeat('(', 20000) || '1' || repeat(')', 20000) || E';\nDROP TABLE a');
SELECT pg_temp.read('UPDATE t SET a = ' || repeat('1 + ', 100000) || E'1;\nDROP TABLE a');
SELECT pg_temp.read('UPDATE t SET a = ' || repeat('1 + ', 1500) || E'1;\nDROP TABLE a');

-- Every row of a long list is checked
SELECT pg_temp.read('INSERT INTO t VALUES ' || repeat(E'(1, ''é''),\n', 30000) || row || repeat(E',\n(1, 2)', 30000)
    || E' ON CONFLICT DO NOTHING;\nDROP TABLE a')
FROM unnest(ARRAY['(1, 2)', '(''é'', 2 3)', '(1, 2) (3, 4)']) AS row;
SELECT pg_temp.read('SELECT 1 IN (' || repeat('1,', 1100000) || '1)');

-- The session neither hears from the lexer nor changes what it reads
SELECT $f$SELECT '\'; DROP TABLE a; SELECT U&'\0041';
CREATE INDEX a_name_that_is_longer_than_the_sixty_three_bytes_that_a_name_can_have ON t (a) WHERE b = '\';
CREATE GLOBAL TEMP TABLE u ();$f$ AS script \gset
SELECT pg_temp.read(:'script');
SET standard_conforming_strings = off;
SELECT pg_temp.read(:'script');
SHOW standard_conforming_strings;
RESET standard_conforming_strings;
SHOW client_min_messages;

-- Placeholders with no value, wherever they stand
SELECT pg_temp.read($f$DROP TABLE ${schema}.a; DROP TABLE "{{ index .Options "Namespace" }}".b_${flyway:user};
CREATE TABLE c (d varchar(${length}) DEFAULT '${text}', e int DEFAULT {{ n }}) ${storage}; DROP TABLE e;
CREATE ROLE {{ .Role }} PASSWORD ${password} CONNECTION LIMIT ${limit};
{{ if .Clean }}
DROP TABLE ${NAME:-f};
{{ end }}
SELECT '{{1,2},{3,4}}', '{{a,b}}', $${a}$$, $j${"a": 1}$j$; DO $$BEGIN DROP TABLE ${schema}.g; END$$;
CREATE INDEX a_name_that_is_too_long_only_with_a_stand_in_${for_this_placeholder} ON c (d);
${statement};
ALTER TABLE t ${action};
ALTER TABLE ${t} ADDD COLUMN c int;$f$);

-- One placeholder is one name
SELECT pg_temp.read('CREATE TABLE ${s}.t (); DROP TABLE "${s}".t; DROP TABLE ${other}.t;');

-- With values, places are still those of the file
SELECT pg_temp.read($f$DROP TABLE ${schema}.a; DROP TABLE {{ index .Options "Namespace" }}.b; ${sql} DROP TABLE :t;$f$,
    '{"var": {"schema": "a_long_name", "Namespace": "n", "sql": "\nDROP TABLE c;\n", "t": "d"}}');

-- psql
SELECT pg_temp.read($f$\restrict a1B2
\set ON_ERROR_STOP on
\echo it's; DROP TABLE no;
\set t 'Mixed' Case
DROP TABLE :"t"; DROP TABLE :schema.b;
SELECT a[1:n], a[:n], ARRAY[:x, :y], b::text, :'x', ':t' FROM t \gset
COMMENT ON TABLE t IS :'comment';
\if :flag
DROP TABLE c;
\else
DROP TABLE
\echo within
  d;
\endif
SELECT 'DROP TABLE e' \gexec
\ir other.sql
\echo a \\ DROP TABLE f;
\nonsense
;\unrestrict a1B2$f$);

-- COPY data
SELECT pg_temp.read(replace($f$COPY t (a, b) FROM stdin;
it's	DROP TABLE no;
-- idemkey: nonsense
\N	\\.
\.
DROP TABLE a;
\copy t FROM 'file.csv' WITH (FORMAT csv)
\copy (SELECT a FROM t) TO out.txt
\copy t FROM stdin
"
\.
COPY t FROM '/file'; COPY t TO STDOUT;
DROP TABLE b;$f$, E'\n', newline))
FROM unnest(ARRAY[E'\n', E'\r\n']) AS newline;

-- An ignore is for the statement after it, around it, or on its line
SELECT pg_temp.read($f$-- idemkey: ignore drop-table -- nobody's, since May
/* other */
DROP TABLE a;
DROP TABLE b;
DROP TABLE c; DROP TABLE d; --idemkey:ignore drop-table
DROP TABLE e;
DROP TABLE -- idemkey: ignore drop-column, drop-table
  f;
/* idemkey: ignore drop-table */ DROP TABLE g;
SELECT '-- idemkey: ignore drop-table'; DROP TABLE h;
-- idemkey: ignore not-analysed
SELECT 'SELECT 1' \gexec
-- idemkey: ignore drop-table$f$);

-- The others are for the whole file, wherever they are
SELECT pg_temp.read(E'DROP TABLE a;\n-- idemkey: ignore-file drop-table');
SELECT pg_temp.read(E'DROP TABLE a;\r\n-- idemkey: phase contract\r\n-- idemkey: recovery it''s in the backup\r\n');
SELECT pg_temp.read(E'VACUUM;\n-- idemkey: no-transaction');
SELECT comment, count(rule) = 0
FROM unnest(ARRAY['t.d', 'T.C', 'u.a, public."t".c']) AS comment
LEFT JOIN idemkey.lint_files(jsonb_build_array(
    jsonb_build_object('name', '1.sql', 'script', 'CREATE TABLE t (a int)'),
    jsonb_build_object('name', '2.sql', 'script', 'ALTER TABLE t ADD c int'),
    jsonb_build_object('name', '3.sql', 'script', E'ALTER TABLE t ALTER c SET NOT NULL;\n-- idemkey: backfilled ' || comment)))
    ON rule = 'missing-backfill'
GROUP BY comment ORDER BY comment;

-- Comments that make no sense
SELECT pg_temp.read($f$-- idemkey: phase shrink
-- idemkey: phase expand
-- idemkey: phase contract
-- idemkey: recovery
-- idemkey: backfilled city
-- idemkey: no-transaction please
-- idemkey: ignore
-- idemkey: ignore drop-tabel
-- idemkey: skip drop-table
-- idemkey is only mentioned here
SELECT 1;$f$);
