-- Damaged files.  The seed is in the hashes, so each run makes the same ones.
\i test/sql/include/lint.sql
\i test/sql/include/body.sql

CREATE FUNCTION pg_temp.pick(seed text, choices int) RETURNS int
RETURN ('x' || left(md5(seed), 7))::bit(28)::int % choices + 1;

-- Cut a few characters out, or the rest of the text, and put a fragment in
CREATE FUNCTION pg_temp.mutate(script text, seed text) RETURNS text
BEGIN ATOMIC
    SELECT overlay(script PLACING fragments[pg_temp.pick(seed || 'what', cardinality(fragments))]
        FROM pg_temp.pick(seed || 'where', length(script) + 1)
        FOR (ARRAY[0, 0, 0, 1, 1, 2, 5, 9, 30, 9999])[pg_temp.pick(seed || 'how much', 10)])
    FROM (SELECT ARRAY['', '', '', ' ', ';', '(', ')', '[', ',', '''', 'E''', '"', '$$', '$', '/*', '--', E'\\', ':',
        E'\n', E'\r', 'é', '%', '${', '${x}', '{{', ' END ', ' BEGIN ', ' INTO ', ' LOOP ']) AS f (fragments);
END;

SELECT format($f$-- +goose Up
-- idemkey: phase expand
-- idemkey: backfilled t."c"
\set name 'a''b' :other
CREATE TABLE ${schema}.t (a varchar(${n}), b text DEFAULT :'name'); -- idemkey: ignore drop-table, data-loss
COPY t FROM stdin;
1
\.
\copy t FROM 'file'
SELECT '{{ index .Options "Name" }}' \gexec
-- +goose StatementBegin
CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END
-- +goose StatementEnd
DO E'BEGIN\n EXECUTE format(\'DROP TABLE %%1$I\', \'\u00e9\') || U&\'\\0041\'; END';
%s
-- +goose Down
DROP TABLE t;$f$, 'DO $do$' || :'body' || '$do$;') AS file \gset

-- Lint returns, and every finding is at a place in the file
SELECT count(DISTINCT seed) FILTER (WHERE rule = 'syntax-error') > 400,
    count(*) FILTER (WHERE lines[line] IS NULL OR col NOT BETWEEN 1 AND length(lines[line]) + 2)
FROM generate_series(1, 400) AS n, unnest(ARRAY[500, 9999]) AS size, concat(n, '/', size) AS seed,
    pg_temp.mutate(pg_temp.mutate(left(:'file', size), seed || 'a'), seed || 'b') AS script,
    regexp_split_to_array(script, '\r\n?|\n') AS lines,
    idemkey.lint(script);

-- No body that the server compiles is called wrong.  The compiler does not
-- look into the strings of EXECUTE and DO, so those are left out.
SELECT regexp_replace(:'body', '(?n)^.*(EXECUTE ''|DO \$).*$', '', 'g') AS body \gset
SELECT count(*) > 50, string_agg(seed || ': ' || pg_temp.lint_error(body), E'\n')
FROM generate_series(1, 800) AS seed, pg_temp.mutate(:'body', seed::text) AS body
WHERE pg_temp.server_error(body) IS NULL;
