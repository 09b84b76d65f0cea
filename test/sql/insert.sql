-- What a key promises.

CREATE TABLE orders (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    cart text NOT NULL,
    cents bigint NOT NULL,
    currency text NOT NULL DEFAULT 'EUR'
);
CREATE TABLE refunds (LIKE orders INCLUDING ALL);

-- The same key and request, however spelled: one row and one result.
SELECT * FROM idemkey.insert('orders', 'k1', '{"cart": "a", "cents": 100}');
SELECT * FROM idemkey.insert('public.orders', 'k1', '{"cents":1e2,"cart":"a"}');
SELECT (idemkey.insert('orders', 'k2', '{"cart": "a", "cents": 100}')).*;
TABLE orders;

-- Another request or operation is refused, naming fields but no values.
SELECT * FROM idemkey.insert('orders', 'k1', '{"cart": "a", "cents": 999}');
\echo :SQLSTATE
SELECT * FROM idemkey.insert('orders', 'k1', '{"cart": "b", "cents": 100, "currency": "EUR"}');
SELECT * FROM idemkey.insert('orders', 'k1', '{"cart": "a"}');
SELECT * FROM idemkey.insert('refunds', 'k1', '{"cart": "a", "cents": 100}');
\echo :SQLSTATE
SELECT (SELECT count(*) FROM orders) AS orders, (SELECT count(*) FROM refunds) AS refunds;

-- A rollback frees the key, and within a transaction a key replays at once.
BEGIN;
SELECT replayed FROM idemkey.insert('orders', 'k3', '{"cart": "undone", "cents": 1}');
ROLLBACK;
BEGIN;
SAVEPOINT attempt;
SELECT replayed FROM idemkey.insert('orders', 'k3', '{"cart": "undone", "cents": 2}');
ROLLBACK TO attempt;
SELECT i, r.* FROM generate_series(1, 2) AS i,
    idemkey.insert('orders', 'k3', jsonb_build_object('cart', 'kept', 'cents', 3 + 0 * i)) AS r;
SELECT count(*) AS locks_kept FROM pg_locks WHERE locktype = 'advisory';
COMMIT;

-- A scope is the argument, else the setting, else empty.
SELECT * FROM idemkey.insert('orders', 'k1', '{"cart": "b", "cents": 5}', scope => 'acme');
SET idemkey.scope = 'acme';
SELECT * FROM idemkey.insert('orders', 'k1', '{"cart": "b", "cents": 5}');
SELECT * FROM idemkey.insert('orders', 'k1', '{"cart": "a", "cents": 100}', scope => '');
RESET idemkey.scope;
SELECT replayed FROM idemkey.insert('orders', 'k1', '{"cart": "b", "cents": 5}', scope => 'ACME');

-- An identity is compared instead of the request.  JSON null is no identity.
SELECT * FROM idemkey.insert('orders', 'k4', '{"cart": "c", "cents": 1}', identity => '{"body": 1}');
SELECT * FROM idemkey.insert('orders', 'k4', '{"cart": "c", "cents": 2}', identity => '{"body": 1}');
SELECT * FROM idemkey.insert('orders', 'k4', '{"cart": "c", "cents": 1}', identity => '{"body": 2}');
SELECT replayed FROM idemkey.insert('orders', 'k5', '{"cart": "c", "cents": 1}', identity => '"raw"');
SELECT replayed FROM idemkey.insert('orders', 'k6', '{"cart": "c", "cents": 1}', identity => 'null');
SELECT replayed FROM idemkey.insert('orders', 'k6', '{"cart": "c", "cents": 2}', identity => 'null');

-- The first call chooses the result's columns.
SELECT * FROM idemkey.insert('orders', 'k7', '{"cart": "d", "cents": 1}', result_columns => '{id,cents}');
SELECT * FROM idemkey.insert('orders', 'k7', '{"cart": "d", "cents": 1}');
SELECT * FROM idemkey.insert('orders', 'k8', '{"cart": "d", "cents": 1}', result_columns => '{}');
SELECT * FROM idemkey.insert('orders', 'k8', '{"cart": "d", "cents": 1}', result_columns => '{}');

-- A replay outlives the row and the columns, while new keys follow the table.
DELETE FROM orders;
ALTER TABLE orders ADD note text DEFAULT 'new', DROP currency, ALTER cents TYPE numeric(6, 2);
SELECT * FROM idemkey.insert('orders', 'k9', '{"cart": "e", "cents": 1.255}');
ALTER TABLE orders RENAME cart TO basket;
SELECT * FROM idemkey.insert('orders', 'k1', '{"cart": "a", "cents": 100}');
SELECT * FROM idemkey.insert('orders', 'k10', '{"cart": "a", "cents": 100}');
TABLE orders;

-- It depends on no setting either.
CREATE TABLE "order" (n int);
SELECT replayed FROM idemkey.insert('"order"', 'k11', '{}');
SET quote_all_identifiers = on;
SET search_path = pg_catalog;
SELECT replayed FROM idemkey.insert('public."order"', 'k11', '{}');
RESET ALL;

DROP TABLE orders, refunds, "order";
TRUNCATE idemkey.ledger;
