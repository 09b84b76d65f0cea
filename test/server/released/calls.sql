-- Leaves one of each thing that idemkey stores.  A release's dump is the INSERT
-- lines, once this has run, of: pg_dump --data-only --inserts --exclude-table='public.*'
CREATE EXTENSION idemkey;
CREATE TABLE things (id serial, name text, price numeric, tags text[]);

SELECT * FROM idemkey.insert('things', 'k-1', '{"name": "crème", "price": 19.90, "tags": ["a"]}');
SELECT * FROM idemkey.insert('things', '0190C5A4-7B1E-7C3D-9F2A-5E8D4B6A1C07', '{"name": null}', 'café');
SELECT * FROM idemkey.execute('count', 'k-2', 'SELECT $1::bigint AS n, true AS b FROM things LIMIT 1', '[-9007199254740993]');
BEGIN;
SELECT * FROM idemkey.claim('checkout', 'k-3', '[1.0, {"a": false}]');
SELECT idemkey.complete('k-3', '{"at": "2026-01-02T03:04:05", "more": [1e40, null, {}]}');
COMMIT;
SELECT * FROM idemkey.cancel('k-4');
SELECT * FROM idemkey.insert('things', 'k-5', '{}', 'gone');
SELECT idemkey.forget('gone');
SELECT * FROM idemkey.start('charge', 'k-6', '1');
SELECT idemkey.succeed('k-6', 1, '"ch_1"');
SELECT * FROM idemkey.start('charge', 'k-7', '1', context => '{"order": 7}');
SELECT idemkey.abandon('k-7', 1, '"timeout"');
SELECT idemkey.set_policy('charge', retention => '3 days', owner => 'billing');
SELECT idemkey.revoke_prefix('leaked-');
CREATE FUNCTION credit(int) RETURNS int RETURN $1;
SELECT * FROM idemkey.execute('credit', 'k-8', 'SELECT credit($1)', '[5]');
-- Since 0.2.0
SELECT idemkey.enqueue('mail', 'k-9', '{"to": 7}', run_at => '2100-01-01');
