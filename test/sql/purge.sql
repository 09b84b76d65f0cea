-- Retention, tombstones, purge(), forget() and what operators can see.
\set SHOW_CONTEXT never
SET IntervalStyle = postgres;

CREATE TABLE orders (item text);
CREATE PROCEDURE pass(span interval) LANGUAGE sql AS $$
    UPDATE idemkey.ledger SET created_at = created_at - span, expires_at = expires_at - span
$$;
CREATE VIEW kept AS
    SELECT scope, key, state, result, expires_at - created_at AS lifetime
    FROM idemkey.records ORDER BY scope, key;

SELECT * FROM idemkey.insert('orders', 'k', '{"item": "tea"}');
SELECT * FROM idemkey.cancel('cancelled');
CALL pass('23 hours 59 minutes');
CALL idemkey.purge();
TABLE kept;

-- The clock alone changes nothing.
CALL pass('2 minutes');
SELECT * FROM idemkey.insert('orders', 'k', '{"item": "tea"}');

-- A late retry is refused.
CALL idemkey.purge();
TABLE kept;
SELECT * FROM idemkey.insert('orders', 'k', '{"item": "tea"}');
\echo :SQLSTATE
SELECT * FROM idemkey.insert('orders', 'k', '{"item": "rum"}');
SELECT * FROM idemkey.cancel('k');
SELECT * FROM idemkey.insert('orders', 'cancelled', '{}');
SELECT state, operation, result FROM idemkey.status('k');
CALL pass('6 days 23 hours');
CALL idemkey.purge();
SELECT count(*) FROM kept;

-- Once the tombstone has gone the key is new.
CALL pass('1 hour');
CALL idemkey.purge();
SELECT count(*) FROM kept;
SELECT * FROM idemkey.insert('orders', 'k', '{"item": "tea"}');

-- A purge that is late for both steps takes both.  Tombstones may last centuries.
SELECT idemkey.set_policy('wire', retention => '0', tombstone => '146097 days');
SELECT replayed FROM idemkey.execute('wire', 'w', 'SELECT');
CALL pass('9 days');
CALL idemkey.purge();
TABLE kept;
TRUNCATE idemkey.ledger;

-- Many batches: with commits, in a transaction, and where a commit would fail.
SELECT idemkey.set_policy('public.orders', retention => '0');
CREATE PROCEDURE fill(batch text) LANGUAGE sql AS $$
    SELECT count(*) FROM generate_series(1, 20000) AS n, idemkey.insert('orders', batch || n, '{}')
$$;
CREATE VIEW states AS
    SELECT idemkey.state_name(state) AS state, count(*),
        count(DISTINCT xmin::text) > 1 AS in_several_transactions
    FROM idemkey.ledger
    GROUP BY 1 ORDER BY 1;
CALL fill('a');
BEGIN;
CALL idemkey.purge();
TABLE states;
ROLLBACK;
DO $$ BEGIN CALL idemkey.purge(); RAISE 'undo'; EXCEPTION WHEN raise_exception THEN END $$;
TABLE states;
CALL idemkey.purge();
TABLE states;
CALL pass('8 days');
DO $$ BEGIN CALL idemkey.purge(); END $$;
TABLE states;

-- It leaves an open claim alone, and needs a transaction that may write.
BEGIN;
SELECT * FROM idemkey.claim('wire', 'open', '{}');
CALL idemkey.purge();
SELECT idemkey.forget('');
SELECT idemkey.complete('open', '1');
ROLLBACK;
BEGIN READ ONLY;
CALL idemkey.purge();
ROLLBACK;
TRUNCATE idemkey.policy;

-- forget() erases results, toasted ones too, and keeps keys closed.
SELECT count(*) FROM (VALUES ('a', 'acme'), ('b', 'acme'), ('a', 'other'), ('b', 'other')) AS v (k, s),
    idemkey.insert('orders', k, jsonb_build_object('item',
        (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) AS n WHERE s = 'acme')), s);
SELECT cancelled FROM idemkey.cancel('c', 'acme');
SELECT idemkey.forget('acme'), idemkey.forget('acme') AS again,
    idemkey.forget('other', 'a') AS one, idemkey.forget('other', 'unused') AS none;
TABLE kept;
SELECT reltoastrelid::regclass AS toast FROM pg_class WHERE oid = 'idemkey.ledger'::regclass \gset
SELECT count(*) AS toast_rows FROM :toast;
SELECT * FROM idemkey.insert('orders', 'a', '{"item": null}', 'other');
SELECT idemkey.forget(NULL);
SELECT idemkey.forget(NULL, 'b');
SELECT idemkey.forget('other', NULL);
TRUNCATE idemkey.ledger;

-- One request under several keys, close together, in one scope
SELECT replayed FROM idemkey.insert('orders', 'yesterday', '{"item": "tea"}');
CALL pass('20 hours');
SELECT count(*) FROM (VALUES ('try-1', 'tea', ''), ('try-2', 'tea', ''), ('try-3', 'tea', ''),
        ('other', 'rum', ''), ('try-1', 'tea', 'acme')) AS v (k, item, s),
    idemkey.insert('orders', k, jsonb_build_object('item', item), s);
SELECT count(*) FROM unnest('{x, y}'::text[]) AS k, idemkey.cancel(k);
SELECT scope, operation, keys, first_at < last_at AS spread FROM idemkey.suspected_duplicates('1 hour');
SELECT keys FROM idemkey.suspected_duplicates('1 day');
SELECT keys FROM idemkey.suspected_duplicates(NULL);

DROP VIEW kept, states;
DROP PROCEDURE pass, fill;
DROP TABLE orders;
TRUNCATE idemkey.ledger;
