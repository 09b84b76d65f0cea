-- insert_many().

CREATE TABLE events (n int CHECK (n > 0), note text DEFAULT 'none');

-- Answers are in the order of the items.  A repeated key replays.
SELECT * FROM idemkey.insert_many('events', '[
    {"key": "c", "request": {"n": 1}},
    {"key": "a", "request": {"n": 2, "note": "two"}},
    {"key": "c", "request": {"n": 1}},
    {"key": "0190C5A4-7B1E-7C3D-9F2A-5E8D4B6A1C07", "request": {}}]');
SELECT * FROM idemkey.insert_many('events', '[]');

-- Batches and single calls share their records.
SELECT * FROM idemkey.insert('events', 'c', '{"n": 1}');
SELECT * FROM idemkey.insert('events', 'd', '{"n": 3}', identity => '"d"');
SELECT * FROM idemkey.insert_many('events', '[
    {"key": "d", "request": {"n": 30}, "identity": "d"},
    {"key": "b", "request": {"n": 4}, "identity": null}]');
SELECT * FROM idemkey.insert_many('events', '[{"key": "c", "request": {"n": 5}}]', 'acme');

-- A refusal ends the batch, unless it is to be skipped.
SELECT cancelled FROM idemkey.cancel('cancelled');
SELECT idemkey.forget('', 'a'), idemkey.revoke_prefix('old-');
\set mixed '''[{"key": "new", "request": {"n": 6}}, {"key": "c", "request": {"n": 7}}, {"key": "cancelled", "request": {}}, {"key": "old-1", "request": {}}, {"key": "a", "request": {"n": 2, "note": "two"}}, {"key": "new", "request": {"n": 8}}, {"key": "z", "request": {"n": 9}}]'''
SELECT * FROM idemkey.insert_many('events', :mixed);
BEGIN;
SELECT * FROM idemkey.insert_many('events', :mixed, skip_refused => true);
SELECT count(*) AS key_locks FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid();
COMMIT;

-- A policy refuses each item, even for a scope that the whole batch lacks.
BEGIN;
SELECT idemkey.set_policy('public.events', require_scope => true);
SELECT * FROM idemkey.insert_many('events', '[{"key": "c", "request": {"n": 1}}, {"key": "y", "request": {}}]', skip_refused => true);
ROLLBACK;

-- Any other error ends it always, and names the item.
\set good '{"key": "k", "request": {"n": 10}}'
CREATE FUNCTION with_second(item jsonb) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT error FROM idemkey.insert_many('events', jsonb_build_array('{"key": "k", "request": {"n": 10}}'::jsonb, item), skip_refused => true)
$$;
SELECT with_second('{"key": "l", "request": {"n": 0}}');
SELECT with_second('{"key": "l", "request": {"m": 1}}');
SELECT with_second('{"key": "l", "request": [1]}');
SELECT with_second('{"key": "l"}');
SELECT with_second('{"request": {}}');
SELECT with_second('{"key": null, "request": {}}');
SELECT with_second('{"key": 7, "request": {}}');
SELECT with_second('{"key": "", "request": {}}');
SELECT with_second('{"key": "l", "request": {}, "scope": "acme"}');
SELECT with_second('[]');
SELECT * FROM idemkey.insert_many('events', :'good');
SELECT * FROM idemkey.insert_many('events', '1');
SELECT * FROM idemkey.insert_many('events', NULL);
TABLE events ORDER BY n;

DROP FUNCTION with_second;
DROP TABLE events;
TRUNCATE idemkey.ledger, idemkey.revoked_prefixes, idemkey.audit;
