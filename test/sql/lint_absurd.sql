-- Migrations that parse, but that tie the model in knots.  Lint must get
-- past each, to the syntax error that follows it.
SELECT n, count(*) AS errors
FROM unnest(ARRAY[
    'DELETE FROM t WHERE ROW() IN (SELECT 1)',

    'ALTER TABLE t ADD CONSTRAINT k UNIQUE USING INDEX unknown;
     CREATE TABLE p1 (LIKE t INCLUDING ALL);
     CREATE TABLE p (a int) PARTITION BY LIST (a);
     CREATE UNIQUE INDEX ON p (a);
     ALTER TABLE p ATTACH PARTITION p1 FOR VALUES IN (1)',

    'CREATE TABLE a (x int PRIMARY KEY);
     CREATE TABLE t (LIKE a INCLUDING INDEXES, LIKE t INCLUDING INDEXES)',

    'CREATE TABLE t (x int PRIMARY KEY);
     CREATE TABLE t (LIKE t INCLUDING ALL, LIKE t INCLUDING ALL) INHERITS (t)',

    'CREATE TABLE t (a, b, c) AS SELECT 1, *, * FROM t;
     CREATE OR REPLACE VIEW t AS SELECT 1 AS n, * FROM t',

    'CREATE TABLE p (a int PRIMARY KEY) PARTITION BY LIST (a);
     ALTER TABLE p ATTACH PARTITION p DEFAULT;
     ALTER TABLE p ATTACH PARTITION p DEFAULT',

    'ALTER TABLE a INHERIT b; ALTER TABLE b INHERIT c; DROP TABLE b;
     ALTER TABLE c INHERIT a; ALTER TABLE c DETACH PARTITION x',

    'CREATE TABLE p (a int, g int GENERATED ALWAYS AS (a) STORED);
     CREATE TABLE c () INHERITS (p);
     ALTER TABLE c ADD COLUMN g int',

    'CREATE SEQUENCE "all tables"; VACUUM FULL'
]) WITH ORDINALITY AS scripts (script, n)
JOIN idemkey.lint(script || '; oops') ON rule = 'syntax-error'
GROUP BY n ORDER BY n;
