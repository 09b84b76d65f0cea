-- enqueue() and take().  effect_states.sql tries both in every state.
\pset format unaligned
\set VERBOSITY terse
TRUNCATE idemkey.ledger, idemkey.progress, idemkey.outbox;

-- An effect is owed only if its transaction commits.
BEGIN;
SELECT idemkey.enqueue('charge', 'undone', '{"order": 1}');
ROLLBACK;
BEGIN;
SELECT idemkey.enqueue('charge', 'k', '{"order": 2, "amount": 19.90}', 'acme');
SELECT idemkey.enqueue('charge', 'k', '{"amount": 19.9, "order": 2}', 'acme');
COMMIT;
SELECT idemkey.enqueue('charge', 'k', '{"order": 3}', 'acme');
SELECT idemkey.enqueue('mail', 'k', '{"order": 2, "amount": 19.90}', 'acme');
SELECT state, operation, attempt, expires_at FROM idemkey.status('k', 'acme');
SELECT scope, key, state, attempt, context FROM idemkey.needs_attention;

-- take() gives the first request, and the downstream key that start() would.
SELECT downstream_key AS shown FROM idemkey.needs_attention \gset
SELECT count(*) FROM idemkey.take('mail');
SELECT scope, key, request, attempt, downstream_key = :'shown' AS as_shown FROM idemkey.take('charge', 5);
SELECT action, downstream_key = :'shown' AS as_shown
FROM idemkey.start('charge', 'k', '{"order": 2, "amount": 19.9}', 'acme');
SELECT idemkey.fail('k', 1, '"busy"', 'acme', retry_after => '0');
SELECT attempt, downstream_key = :'shown' AS as_shown FROM idemkey.take('charge', lease => '1 day');
SELECT retry_after > '23 hours' AS long_lease
FROM idemkey.start('charge', 'k', '{"order": 2, "amount": 19.9}', 'acme');
SELECT idemkey.succeed('k', 2, '"ch_1"', 'acme');
SELECT count(*) FROM idemkey.outbox;

-- The oldest come first, whatever their scope or state.
SELECT idemkey.set_policy('mail', on_lapse => 'retry');
SELECT idemkey.enqueue('mail', 'abandoned', '0');
SELECT idemkey.abandon(key, attempt) FROM idemkey.take('mail');
UPDATE idemkey.progress SET deadline = now() WHERE key = 'abandoned';
UPDATE idemkey.outbox SET due_at = now() WHERE key = 'abandoned';
SELECT idemkey.enqueue('mail', key, '0', scope, now() + delay::interval)
FROM (VALUES ('newest', 'a', '0'), ('tomorrow', 'b', '1 day'), ('oldest', 'c', '-2 days'),
    ('older', 'd', '-1 day')) AS effects (key, scope, delay);
SELECT key, date_trunc('day', age) AS overdue FROM idemkey.needs_attention ORDER BY age DESC;
SELECT scope, key, attempt FROM idemkey.take('mail');
SELECT scope, key, attempt FROM idemkey.take('mail', 2147483647);
SELECT idemkey.reset_policy('mail');

-- A cancelled effect is never taken, and its key stays closed.
SELECT * FROM idemkey.cancel('tomorrow', 'b');
SELECT state, operation, attempt FROM idemkey.status('tomorrow', 'b');
SELECT idemkey.enqueue('mail', 'tomorrow', '0', 'b');
SELECT count(*) FROM idemkey.progress FULL JOIN idemkey.outbox USING (scope, key) WHERE scope = 'b';

-- A large request survives each rewrite of its row.
SELECT jsonb_agg(md5(n::text)) AS large FROM generate_series(1, 5000) AS n \gset
SELECT idemkey.enqueue('large', 'large', :'large');
SELECT idemkey.fail(key, attempt, retry_after => '0') FROM idemkey.take('large');
VACUUM idemkey.outbox;
SELECT attempt, request = :'large' AS whole FROM idemkey.take('large');

-- Neither purge nor forget() removes what is owed, and release() removes all of it.
SELECT idemkey.set_policy('owed', retention => '0', tombstone => '0');
SELECT idemkey.enqueue('owed', 'owed', '1', 'owed');
CALL idemkey.purge();
SELECT idemkey.forget('owed');
SELECT idemkey.release(scope, key, role, state, 'test') FROM idemkey.records WHERE scope = 'owed';
SELECT count(*) FROM idemkey.outbox WHERE scope = 'owed';
SELECT idemkey.reset_policy('owed');

-- A row that has lost its record is not taken, and does not attach to the key's next use.
SELECT idemkey.enqueue('left', 'left-' || n, '"old"') FROM generate_series(1, 3) AS n;
TRUNCATE idemkey.ledger, idemkey.progress;
SELECT idemkey.enqueue('left', 'left-1', '"new"');
SELECT action FROM idemkey.start('left', 'left-2', '"new"');
SELECT idemkey.fail('left-2', 1, retry_after => '0');
SELECT key, request FROM idemkey.take('left', 10);

-- What start() would refuse is skipped, and holds up nothing.
CREATE ROLE regress_app;
CREATE ROLE regress_reader;
CREATE ROLE regress_stranger;
GRANT regress_reader TO regress_app;
CREATE TABLE outbox_orders (id int);
GRANT INSERT ON outbox_orders TO regress_app;
SET ROLE regress_stranger;
SELECT idemkey.enqueue('pay', 'of-a-stranger', '1', 'acme');
SET ROLE regress_reader;
SELECT idemkey.enqueue('pay', 'forged', '1', 'acme');
SET ROLE regress_app;
SELECT idemkey.enqueue('pay', 'leaked-1', '1', 'acme');
SELECT idemkey.enqueue('pay', 'unscoped', '1');
SELECT idemkey.enqueue('pay', 'ours', '1', 'acme');
RESET ROLE;
SELECT idemkey.revoke_prefix('leaked-');
SELECT idemkey.set_policy('pay', require_scope => true);
SET ROLE regress_app;
SELECT key FROM idemkey.take('pay');
SELECT key FROM idemkey.take('pay', 10);
SELECT * FROM idemkey.outbox;
RESET ROLE;
SELECT key, state FROM idemkey.needs_attention WHERE operation = 'pay' ORDER BY key;
SELECT idemkey.reset_policy('pay');
DROP TABLE outbox_orders;
DROP ROLE regress_app, regress_reader, regress_stranger;

-- Calls that make no sense
SELECT idemkey.enqueue('charge', NULL, '1');
SELECT idemkey.enqueue('charge', 'bad', NULL);
SELECT idemkey.enqueue('charge', 'bad', '1', run_at => 'infinity');
SELECT idemkey.enqueue('charge', 'bad', '1', run_at => '-infinity');
SELECT idemkey.take(NULL);
SELECT idemkey.take('charge', NULL);
SELECT idemkey.take('charge', 0);
SELECT idemkey.take('charge', lease => '0');
BEGIN;
SELECT idemkey.take('charge');
ROLLBACK;
BEGIN READ ONLY;
SELECT idemkey.take('charge', in_transaction => true);
ROLLBACK;

TRUNCATE idemkey.ledger, idemkey.progress, idemkey.outbox, idemkey.audit, idemkey.revoked_prefixes;
