-- The ledger as a table: its stored format, and what a DBA may do to it.

TRUNCATE idemkey.ledger, idemkey.shape;
CREATE TABLE orders (id int, amount numeric, placed date, paid bool, tags text[], extra jsonb);
SELECT replayed FROM idemkey.insert('orders', 'k1',
    '{"id": -300, "amount": 1.50, "placed": "2026-01-02", "paid": true, "tags": ["é"], "extra": {"a": null}}');

-- Releases must be able to read this for ever.
SELECT state, key, scope, operation, fingerprint FROM idemkey.ledger;
SELECT result FROM idemkey.ledger;
TABLE idemkey.shape;

BEGIN;
CREATE INDEX by_role ON idemkey.ledger (role, operation) INCLUDE (key);
SELECT replayed FROM idemkey.insert('orders', 'k4', '{"id": 4}');
SET LOCAL enable_seqscan = off;
SELECT key FROM idemkey.ledger WHERE role = current_user::text COLLATE "C" AND operation = 'public.orders' ORDER BY key::text;
ROLLBACK;

CREATE INDEX by_operation ON idemkey.ledger (upper(operation)) WHERE scope = '';
REINDEX INDEX CONCURRENTLY idemkey.ledger_pkey;
VACUUM FULL idemkey.ledger;
SELECT replayed FROM idemkey.insert('orders', 'k2', '{"id": 2}');
SET enable_seqscan = off;
SELECT key FROM idemkey.ledger WHERE upper(operation) = 'PUBLIC.ORDERS' AND scope = '' ORDER BY key;
RESET enable_seqscan;
SELECT result FROM idemkey.status('k1');

-- A shape is added again after a rollback or a TRUNCATE has taken it away.
TRUNCATE idemkey.ledger, idemkey.shape;
BEGIN;
SELECT replayed FROM idemkey.insert('orders', 'k1', '{"id": 1}');
SELECT replayed FROM idemkey.insert('orders', 'k2', '{"id": 2}');
ROLLBACK;
SELECT replayed FROM idemkey.insert('orders', 'k3', '{"id": 3}');
SELECT count(*) FROM idemkey.shape;
TRUNCATE idemkey.shape;
SELECT result FROM idemkey.status('k3');

-- The extension can be dropped and made again, also in its own schema.
DROP EXTENSION idemkey;
CREATE SCHEMA idemkey CREATE TABLE mine ();
\set VERBOSITY terse
CREATE EXTENSION idemkey;
DROP TABLE idemkey.mine;
CREATE EXTENSION idemkey SCHEMA idemkey;
SELECT replayed FROM idemkey.insert('orders', 'k3', '{"id": 3}');
SELECT replayed FROM idemkey.insert('orders', 'k3', '{"id": 3}');
DROP EXTENSION idemkey;
DROP SCHEMA idemkey;
CREATE EXTENSION idemkey;

DROP TABLE orders;
