-- Protected tables.
\set SHOW_CONTEXT never

CREATE TABLE carts (id int PRIMARY KEY);
INSERT INTO carts VALUES (1), (2);
CREATE TABLE orders (n int, cart int REFERENCES carts ON DELETE CASCADE) PARTITION BY RANGE (n);
CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (100);
CREATE VIEW recent AS TABLE orders;
SELECT idemkey.protect('orders');
CREATE TABLE high PARTITION OF orders FOR VALUES FROM (100) TO (200);
TABLE idemkey.protected_tables;

-- Every way in is refused.
INSERT INTO orders VALUES (1);
\echo :SQLSTATE
\set VERBOSITY terse
INSERT INTO low VALUES (1);
INSERT INTO high VALUES (101);
INSERT INTO recent VALUES (1);
WITH w AS (INSERT INTO orders VALUES (1)) SELECT;
COPY orders (n) FROM stdin;
1
\.
SELECT CASE WHEN current_setting('server_version_num')::int >= 150000
    THEN 'MERGE INTO orders USING (SELECT) AS s ON false WHEN NOT MATCHED THEN INSERT VALUES (1)'
    ELSE 'INSERT INTO orders VALUES (1)' END AS merge \gset
:merge;

-- Every keyed way works, and keys nothing after it.
BEGIN;
SELECT replayed FROM idemkey.insert('orders', 'insert', '{"n": 1}');
INSERT INTO orders VALUES (1);
ROLLBACK;
SELECT replayed FROM idemkey.insert('recent', 'insert', '{"n": 1, "cart": 1}');
SELECT replayed FROM idemkey.insert_many('high', '[{"key": "many", "request": {"n": 102}}]');
SELECT replayed FROM idemkey.execute('op', 'execute', 'INSERT INTO orders VALUES (3, 2)');

-- A claim keys its transaction to the end, since ORMs flush late.
BEGIN;
SELECT replayed FROM idemkey.claim('op', 'claim', '{}');
INSERT INTO orders VALUES (4);
SELECT idemkey.complete('claim', NULL);
COPY orders (n) FROM stdin;
5
\.
COMMIT;
INSERT INTO orders VALUES (6);

-- An application that takes no notice of a replay is stopped.
BEGIN;
SELECT replayed FROM idemkey.claim('op', 'claim', '{}');
INSERT INTO orders VALUES (4);
ROLLBACK;
BEGIN;
SELECT replayed FROM idemkey.claim('op', 'fresh', '{}');
SELECT idemkey.complete('fresh', NULL);
SELECT replayed FROM idemkey.claim('op', 'claim', '{}');
INSERT INTO orders VALUES (4);
ROLLBACK;

-- A claim that was undone, or that comes after the write, is no key.
BEGIN;
SAVEPOINT a;
SELECT replayed FROM idemkey.claim('op', 'undone', '{}');
ROLLBACK TO a;
INSERT INTO orders VALUES (7);
ROLLBACK;
WITH w AS (INSERT INTO orders VALUES (7) RETURNING n)
SELECT idemkey.complete('after', NULL) FROM w, idemkey.claim('op', 'after', to_jsonb(n));

-- Nor is a keyed call that failed.
DO $$
BEGIN
    PERFORM idemkey.execute('op', 'failed', 'SELECT 1 / 0');
EXCEPTION WHEN division_by_zero THEN
    INSERT INTO orders VALUES (7);
END $$;

-- allow_unkeyed() is for one table and one transaction.
SELECT idemkey.protect('carts');
BEGIN;
SAVEPOINT a;
SELECT idemkey.allow_unkeyed('carts');
ROLLBACK TO a;
SELECT idemkey.allow_unkeyed('orders');
INSERT INTO low VALUES (8);
SAVEPOINT b;
INSERT INTO carts VALUES (3);
ROLLBACK TO b;
COMMIT;
INSERT INTO orders VALUES (9);
SELECT idemkey.unprotect('carts'), idemkey.unprotect('carts');

-- Other commands are guarded when named.  A foreign key's action passes.
UPDATE orders SET cart = NULL WHERE n = 4;
SELECT idemkey.protect('orders', commands => '{UPDATE, delete}');
INSERT INTO orders VALUES (10);
UPDATE orders SET cart = NULL WHERE n = 4;
DELETE FROM low;
DELETE FROM carts WHERE id = 2;

-- A warning is given once for a statement, and "off" says nothing.
SELECT idemkey.protect('orders', 'warn');
INSERT INTO orders VALUES (11), (12);
SELECT idemkey.protect('orders', 'off');
INSERT INTO orders VALUES (13);
ALTER TABLE orders DISABLE TRIGGER idemkey_guard;
TABLE idemkey.protected_tables;
SELECT idemkey.unprotect('orders');
SELECT count(*) FROM idemkey.protected_tables;
SELECT array_agg(n ORDER BY n) FROM orders;

\set VERBOSITY default
SELECT idemkey.protect('orders', 'strict');
SELECT idemkey.protect('orders', NULL);
SELECT idemkey.protect('orders', commands => '{}');
SELECT idemkey.protect('orders', commands => '{insert, truncate}');
SELECT idemkey.protect('orders', exempt_roles => '{regress_nobody}');
SELECT idemkey.protect('recent');
SELECT idemkey.protect(NULL);
SELECT idemkey.allow_unkeyed(NULL);
CREATE TRIGGER homemade BEFORE INSERT ON carts EXECUTE FUNCTION idemkey.guard();
INSERT INTO carts VALUES (4);

DROP VIEW recent;
DROP TABLE orders, carts;
TRUNCATE idemkey.ledger;
