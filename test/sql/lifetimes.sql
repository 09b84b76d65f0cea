-- A key stays closed for as long as its policy says, and an effect cannot be put out of sight.
\pset format unaligned
SET client_min_messages = warning;
SET IntervalStyle = postgres;

CREATE TABLE orders (item text);
CREATE PROCEDURE pass(span interval) LANGUAGE plpgsql AS $$
BEGIN
    UPDATE idemkey.ledger SET created_at = created_at - span, expires_at = expires_at - span;
    CALL idemkey.purge();
END
$$;
CREATE VIEW kept AS
    SELECT key, r.state, round(extract(epoch FROM r.expires_at - now()) / 86400) AS days_left,
        r.expires_at = s.expires_at AS status_agrees
    FROM idemkey.records AS r, idemkey.status(key) AS s ORDER BY key;

-- A longer tombstone reaches those that exist: of a write, of a forgotten result, and of a
-- cancelled key.  For an effect it counts from the outcome, and not from the first call.
SELECT idemkey.enqueue('mail', 'sent', '1'), idemkey.enqueue('mail', 'withdrawn', '1');
CALL pass('40 days');
SELECT idemkey.succeed(key, attempt) FROM idemkey.take('mail');
SELECT key, cancelled FROM unnest('{withdrawn, unused}'::text[]) AS key, idemkey.cancel(key);
SELECT key, replayed FROM unnest('{written, forgotten}'::text[]) AS key, idemkey.insert('orders', key, '{}');
SELECT idemkey.forget('', 'forgotten');
CALL pass('2 days');
TABLE kept;
SELECT idemkey.set_policy('public.orders', tombstone => '30 days'), idemkey.set_policy('mail', tombstone => '20 days');
TABLE kept;
CALL pass('10 days');
TABLE kept;
SELECT count(*) AS overdue FROM idemkey.ledger WHERE expires_at < now();
SELECT * FROM idemkey.insert('orders', 'written', '{}');
SELECT * FROM idemkey.insert('orders', 'unused', '{}');

-- A shorter one takes back nothing.
SELECT idemkey.set_policy('public.orders', tombstone => '0');
CALL pass('10 days');
TABLE kept;
CALL pass('10 days');
TABLE kept;

-- A cancelled key may be of any operation, so it gets the longest policy from the start.
TRUNCATE idemkey.policy;
SELECT idemkey.set_policy('wire', retention => '100 days');
SELECT cancelled FROM idemkey.cancel('unused');
SELECT idemkey.reset_policy('wire');
TABLE kept;
TRUNCATE idemkey.ledger;

-- A longer retention keeps the key closed too, even if purge first sees the record late.
SELECT replayed FROM idemkey.insert('orders', 'written', '{}');
SELECT idemkey.set_policy('*', retention => '50 days');
CALL pass('20 days');
TABLE kept;
TRUNCATE idemkey.ledger, idemkey.policy;

-- A renamed table keeps its policy, also when a new table takes the old name.
SELECT idemkey.set_policy('public.orders', retention => '90 days');
ALTER TABLE orders RENAME TO sales;
SELECT replayed FROM idemkey.insert('sales', 'renamed', '{}');
ALTER TABLE sales RENAME TO archive;
CREATE TABLE sales (item text);
SELECT replayed FROM idemkey.insert('sales', 'replaced', '{}');
SELECT replayed FROM idemkey.insert('archive', 'archived', '{}');

-- So does one that is created after its policy, or whose policy changes before its next write.
CREATE TABLE orders (item text);
SELECT replayed FROM idemkey.insert('orders', 'created', '{}');
CREATE SCHEMA attic;
ALTER TABLE orders SET SCHEMA attic;
SELECT idemkey.reset_policy('public.orders'), idemkey.set_policy('attic.orders', tombstone => '1 day');
SELECT replayed FROM idemkey.insert_many('attic.orders', '[{"key": "moved", "request": {}}]');

-- A policy that is reset for the new name does not come back.
SELECT idemkey.reset_policy('attic.orders');
SELECT replayed FROM idemkey.insert('attic.orders', 'reset', '{}');
TABLE kept;
TRUNCATE idemkey.ledger, idemkey.policy;

-- needs_attention shows a lease or a retry_after that ends far ahead, but not a far run_at.
SELECT idemkey.set_policy('slow', lease => '100 years'), idemkey.set_policy('op', retry_for => '200 years');
SELECT key, action FROM (VALUES ('century', 'op', interval '100 years'), ('day', 'op', '1 day'), ('policy', 'slow', NULL),
        ('extended', 'op', NULL), ('retry', 'op', NULL), ('retry-soon', 'op', NULL)) AS t (key, operation, lease),
    idemkey.start(operation, key, '1', lease => lease);
SELECT idemkey.extend('extended', 1, '2 days') > now() AS extended,
    idemkey.fail('retry', 1, retry_after => '100 years'), idemkey.fail('retry-soon', 1, retry_after => '3 days'),
    idemkey.enqueue('op', 'scheduled', '1', run_at => now() + '1 year');
SELECT key, state FROM idemkey.needs_attention ORDER BY key;
SELECT needs_attention FROM idemkey.health;

DROP VIEW kept;
DROP PROCEDURE pass;
DROP TABLE sales, archive, attic.orders;
DROP SCHEMA attic;
TRUNCATE idemkey.ledger, idemkey.progress, idemkey.outbox, idemkey.policy;
