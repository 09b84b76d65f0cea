-- What the names in the statement of execute() stand for, and those of its columns.
\set VERBOSITY terse

-- Two tenants have objects of the same names.
CREATE SCHEMA north
    CREATE SEQUENCE invoice;
CREATE SCHEMA south
    CREATE SEQUENCE invoice START 100;
CREATE FUNCTION north.credit(real) RETURNS float8 RETURN $1;
CREATE FUNCTION south.credit(float8) RETURNS float8 RETURN $1;
CREATE DOMAIN north.amount AS numeric(9, 0);
CREATE DOMAIN south.amount AS numeric(10, 2);
CREATE OPERATOR north.## (RIGHTARG = real, FUNCTION = north.credit);
CREATE OPERATOR south.## (RIGHTARG = float8, FUNCTION = south.credit);

CREATE TABLE statements (statement text);
INSERT INTO statements VALUES ('SELECT credit($1) AS n'), ('SELECT $1::amount AS n'),
    ('SELECT amount($1::numeric) AS n'), ('SELECT ## $1 AS n'),
    ($$SELECT nextval('invoice') + $1::numeric AS n$$),
    ($$SELECT nextval('Invoice'::regclass) + $1::numeric AS n$$);
CREATE FUNCTION try(prefix text, statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT concat_ws(' ', result #> '{rows, 0, n}', replayed)
        FROM idemkey.execute('op', prefix || statement, statement, '[16777217.25]'));
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE;
END $$;

SET search_path = north, public;
SELECT statement, try('a', statement) FROM statements;
SET search_path = south, public;
SELECT statement, try('a', statement) AS same_key, try('b', statement) AS new_key FROM statements;

-- Another path to the same objects replays, and so does a new overload.
SET search_path = public, north;
CREATE FUNCTION north.credit(date) RETURNS float8 RETURN 0;
SELECT statement, try('a', statement) FROM statements;
RESET search_path;

-- A parameter's type is made again, or swapped for another.
CREATE TYPE mood AS ENUM ('calm');
SELECT result FROM idemkey.execute('op', 'k-1', 'SELECT $1::mood::text', '["calm"]');
DROP TYPE mood;
CREATE TYPE mood AS ENUM ('calm', 'glad');
SELECT result FROM idemkey.execute('op', 'k-2', 'SELECT $1::mood::text', '["glad"]');
SELECT result FROM idemkey.execute('op', 'k-3', 'SELECT $1::public.mood[]::text', '[["glad"]]');
ALTER TYPE mood RENAME TO old_mood;
CREATE TYPE mood AS ENUM ('wild');
SELECT result FROM idemkey.execute('op', 'k-4', 'SELECT $1::public.mood[]::text', '[["wild"]]');
SELECT * FROM idemkey.execute('op', 'k-1', 'SELECT $1::mood::text', '["calm"]');

-- Columns of one name must not lose a value.
CREATE TABLE purse AS SELECT 1 AS id, 40 AS balance;
SELECT * FROM idemkey.execute('op', 'k-5',
    'UPDATE purse p SET balance = p.balance + 1 FROM purse o WHERE o.id = p.id RETURNING o.balance, p.balance');
\echo :SQLSTATE
SELECT * FROM idemkey.execute('op', 'k-5', 'SELECT 1, 1, NULL');
SELECT * FROM idemkey.execute('op', 'k-5', 'SELECT * FROM purse AS a JOIN purse AS b ON a.id = b.id');

-- A column has the name that the statement gives it, even if the plan passes its row on as it is.
SELECT result FROM idemkey.execute('op', 'k-6', 'SELECT id AS a, balance AS b FROM purse');
SELECT result FROM idemkey.execute('op', 'k-7', 'VALUES (1, 2), (3, 4)');

-- Arrays and wide rows are rendered, saved and replayed as to_jsonb() gives them.
CREATE DOMAIN numbers AS int[];
CREATE TABLE expressions (expression text);
INSERT INTO expressions VALUES ($$'{}'::int[]$$), ($$'[0:1][2:3]={{1,NULL},{3,4}}'::int[]$$),
    ($$'{1.50,NaN}'::numeric[]$$), ($$'{1}'::numbers$$), ($$ARRAY['{1}'::numbers, '{2,3}'::numbers]$$),
    ($$ARRAY[ROW(1, 'a'), NULL]$$), ($$ARRAY['{"a": [1, {}]}', '2']::jsonb[]$$), ($$'1 2'::int2vector$$),
    ($$ARRAY(SELECT repeat('x', n) FROM generate_series(1, 100) AS n)$$),
    ($$(SELECT jsonb_object_agg(n, jsonb_build_array(n::text || 'x', n / 3.0)) FROM generate_series(1, 100) AS n)$$);
CREATE FUNCTION rendered(expression text, OUT wanted jsonb) LANGUAGE plpgsql
    AS $$ BEGIN EXECUTE format('SELECT to_jsonb(%s)', expression) INTO wanted; END $$;
SELECT replayed, count(*), bool_and((result #> '{rows, 0, v}')::text = rendered(expression)::text) AS equal
FROM (TABLE expressions UNION ALL TABLE expressions) AS twice,
    idemkey.execute('op', md5(expression), format('SELECT %s AS v', expression))
GROUP BY 1 ORDER BY 1;

SET client_min_messages = warning;
DROP SCHEMA north, south CASCADE;
DROP TABLE statements, purse, expressions;
DROP FUNCTION try, rendered;
DROP TYPE mood, old_mood, numbers;
TRUNCATE idemkey.ledger;
