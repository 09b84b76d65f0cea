-- is_idempotent() as a pgTAP assertion, which check_test() takes apart.
\set ECHO none
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
BEGIN;
CREATE EXTENSION pgtap;
SELECT plan(18);

CREATE TABLE orders (id serial PRIMARY KEY, item text);
CREATE TEMP TABLE counter AS SELECT 0 AS n;

SELECT check_test(idemkey.is_idempotent($$INSERT INTO orders (item) VALUES ('tea')$$, 'plain'),
    false, 'a plain insert', 'plain',
    E'The second run changed public.orders: 1 row added, 0 removed\n  + {"id": 2, "item": "tea"}');
SELECT check_test(idemkey.is_idempotent($$SELECT idemkey.insert('orders', 'k', '{}')$$),
    true, 'a keyed insert', 'a second run changes nothing', '');
SELECT check_test(idemkey.is_idempotent($$SELECT idemkey.insert('orders', idemkey.generate(), '{}')$$, 'minted'),
    false, 'a key made inside', 'minted', 'changed public.orders: 1 row added', true);
SELECT check_test(idemkey.is_idempotent('UPDATE counter SET n = n + 1', 'temporary'),
    false, 'a temporary table', 'temporary', 'counter: 1 row added, 1 removed', true);
SELECT check_test(idemkey.is_idempotent('INSERT INTO orders VALUES (1)', 'second'),
    false, 'an error on retry', 'second', 'The second run failed: duplicate key', true);
SELECT check_test(idemkey.is_idempotent('SELECT 1 / 0', 'first'),
    false, 'an error at once', 'first', 'It could not be tried: division by zero');

SELECT * FROM finish();
ROLLBACK;
