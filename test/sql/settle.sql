-- status() and cancel().

CREATE TABLE orders (cart text);
SELECT * FROM idemkey.status('done');
SELECT * FROM idemkey.insert('orders', 'done', '{"cart": "a"}');
SELECT state, operation, result, attempt, expires_at - created_at = '24 hours' AS kept_a_day
FROM idemkey.status('done');
SELECT count(*) FROM idemkey.status('done', 'another scope');

-- Too late to cancel: the caller learns the result, and it still replays.
SELECT * FROM idemkey.cancel('done');
SELECT * FROM idemkey.insert('orders', 'done', '{"cart": "a"}');

-- In time: the delayed original is refused.
SELECT * FROM idemkey.cancel('late');
SELECT * FROM idemkey.cancel('late');
SELECT state, operation, result FROM idemkey.status('late');
SELECT * FROM idemkey.insert('orders', 'late', '{"cart": "b"}');
\echo :SQLSTATE
SELECT * FROM idemkey.insert('orders', 'late', '{"cart": "c"}', 'another scope');

BEGIN;
SELECT * FROM idemkey.cancel('undone');
ROLLBACK;
SELECT * FROM idemkey.insert('orders', 'undone', '{"cart": "d"}');
TABLE orders;

SELECT * FROM idemkey.status(NULL);
SELECT * FROM idemkey.cancel(NULL);

DROP TABLE orders;
TRUNCATE idemkey.ledger;
