-- Effects outside the database: arguments, answers and messages.
\set SHOW_CONTEXT never
SET IntervalStyle = postgres;
CREATE PROCEDURE pass(span interval) LANGUAGE sql AS $$
    UPDATE idemkey.ledger SET created_at = created_at - span, expires_at = expires_at - span;
    UPDATE idemkey.progress SET deadline = deadline - span;
$$;
CREATE FUNCTION minutes(span interval) RETURNS numeric RETURN round(extract(epoch FROM span) / 60);
\set answer 'SELECT action, state, attempt, result, minutes(retry_after), downstream_key FROM'

-- One worker runs, the next waits out the lease, and later ones replay.
:answer idemkey.start('charge', 'a', '{"cents": 5}', lease => '10 minutes');
:answer idemkey.start('charge', 'a', '{"cents": 5}', lease => '1 day');
SELECT minutes(idemkey.extend('a', 1, '20 minutes') - now());
SELECT minutes(idemkey.extend('a', 1) - now());
SELECT state, attempt, expires_at FROM idemkey.status('a');
SELECT idemkey.succeed('a', 1, '{"charge": "ch_1"}'), idemkey.succeed('a', 1, '"second thoughts"');
:answer idemkey.start('charge', 'a', '{"cents": 5}');
SELECT * FROM idemkey.cancel('a');
SELECT * FROM idemkey.start('charge', 'a', '{"cents": 6}');
SELECT * FROM idemkey.start('refund', 'a', '{"cents": 5}');
SELECT * FROM idemkey.claim('charge', 'a', '{"cents": 5}');

-- No result, and JSON's null, replay as themselves.  So does a final error.
SELECT k, action FROM unnest('{none, "null", no}'::text[]) AS k, idemkey.start('charge', k, '1');
SELECT idemkey.succeed('none', 1, NULL), idemkey.succeed('null', 1, 'null'), idemkey.fail('no', 1, '"declined"');
SELECT k, action, state, result FROM unnest('{none, "null", no}'::text[]) AS k, idemkey.start('charge', k, '1');

-- The budget is one, whoever retries.  Each failure gives a new downstream key.
SELECT idemkey.set_policy('email', max_attempts => 2, lease => '5 minutes', owner => 'growth');
:answer idemkey.start('email', 'b', '1', context => '{"to": 7}');
SELECT idemkey.fail('b', 1, '"busy"', retry_after => '30 minutes');
:answer idemkey.start('email', 'b', '1');
CALL pass('30 minutes');
:answer idemkey.start('email', 'b', '1');
:answer idemkey.start('email', 'b', '1');
SELECT idemkey.succeed('b', 1, '"from a stale worker"');
SELECT idemkey.fail('b', 2, '"still busy"', retry_after => '0');
:answer idemkey.start('email', 'b', '1');
SELECT scope, key, operation, state, attempt, owner, minutes(age), context, last_error, downstream_key
FROM idemkey.needs_attention;

-- Needless quotes do not part an effect from its owner.
BEGIN;
SELECT action FROM idemkey.start('"email"', 'quoted', '1', in_transaction => true);
SELECT idemkey.abandon('quoted', 1);
SELECT owner FROM idemkey.needs_attention WHERE key = 'quoted';
ROLLBACK;

-- An operator allows one more attempt, and no more than one.
SELECT idemkey.resolve('b', 2, 'not_applied', note => 'the outage is over');
:answer idemkey.start('email', 'b', '1', context => '{"to": 8}');
SELECT idemkey.fail('b', 3, NULL, retry_after => '0');
SELECT key, state, attempt, context, last_error FROM idemkey.needs_attention;
SELECT idemkey.resolve('b', 3, 'failed', '"gave up"', 'told the customer');
SELECT idemkey.resolve('b', 3, 'failed', '"gave up"', 'a repeat is not recorded');
SELECT action, operation, key, attempt, outcome, note, role = current_user AS ours,
    recorded_at <= now() AS dated
FROM idemkey.audit ORDER BY recorded_at;
SELECT context, last_error FROM idemkey.progress WHERE key = 'b';

-- An attempt that may have arrived is retried under its own downstream key.
SELECT idemkey.set_policy('hook', on_lapse => 'retry');
:answer idemkey.start('hook', 'c', '1');
CALL pass('1 minute');
SELECT state FROM idemkey.status('c') UNION ALL SELECT state FROM idemkey.records WHERE key = 'c';
SET idemkey.namespace = 'changed meanwhile';
:answer idemkey.start('hook', 'c', '1');
SELECT idemkey.abandon('c', 2, '"timeout"'), idemkey.resolve('c', 2, 'not_applied', NULL, 'not in their log');
:answer idemkey.start('hook', 'c', '1');

-- The downstream key is as the manual says.
CREATE FUNCTION counted(t text) RETURNS bytea
    RETURN int4send(octet_length(t)) || convert_to(t, 'UTF8');
SET idemkey.namespace = 'café';
SELECT uuid_send(downstream_key) = set_byte(set_byte(digest,
        6, get_byte(digest, 6) & 15 | 128), 8, get_byte(digest, 8) & 63 | 128) AS agrees
FROM idemkey.start('charge', 'd', '1', 'acme'),
    substr(sha256(counted('café') || counted('acme') || counted('d') || int4send(0)), 1, 16) AS digest;
RESET idemkey.namespace;

-- Only what is settled is ever forgotten or purged.
SELECT idemkey.forget('acme');
SELECT * FROM idemkey.cancel('d', 'acme');
CALL pass('2 days');
CALL idemkey.purge();
SELECT key, state, attempt FROM idemkey.records ORDER BY key;
SELECT * FROM idemkey.start('charge', 'no', '1');
SELECT idemkey.succeed('c', 3);
CALL pass('100 years');
CALL idemkey.purge();
SELECT (SELECT count(*) FROM idemkey.ledger) AS records, (SELECT count(*) FROM idemkey.progress) AS progress;
SELECT scope, key, state, owner = current_user AS ours FROM idemkey.needs_attention;

-- A large context outlives changes to its record.
SELECT to_jsonb(string_agg(md5(n::text), '')) AS large FROM generate_series(1, 5000) AS n \gset
SELECT action FROM idemkey.start('charge', 'e', '1', context => :'large');
SELECT idemkey.extend('e', 1) > now(), idemkey.abandon('e', 1, :'large');
VACUUM idemkey.progress;
SELECT context = :'large' AND last_error = context AS whole FROM idemkey.needs_attention WHERE key = 'e';

-- A transaction block needs the caller's word.  A rollback leaves the key free.
BEGIN;
SELECT action FROM idemkey.start('charge', 'f', '1');
ROLLBACK;
BEGIN;
SELECT action FROM idemkey.start('charge', 'f', '1', in_transaction => true);
ROLLBACK;
SET synchronous_commit = off;
SELECT action, attempt FROM idemkey.start('charge', 'f', '1');
SHOW synchronous_commit;
RESET synchronous_commit;

-- An outcome keys its transaction, the first time only.
CREATE TABLE payments (key text);
SELECT idemkey.protect('payments');
INSERT INTO payments SELECT 'f' WHERE idemkey.abandon('f', 1);
INSERT INTO payments SELECT 'f' WHERE idemkey.succeed('f', 1);
INSERT INTO payments SELECT 'f' WHERE NOT idemkey.succeed('f', 1);
INSERT INTO payments SELECT 'e' WHERE idemkey.resolve('e', 1, 'succeeded', NULL, 'seen');
INSERT INTO payments SELECT 'd' WHERE idemkey.fail('d', 1, NULL, 'acme');
TABLE payments;

-- Policies on keys apply.
SELECT idemkey.set_policy('payout', require_scope => true);
SELECT * FROM idemkey.start('payout', 'g', '1');

-- Arguments that make no sense
SELECT * FROM idemkey.start('charge', 'g', '1', lease => '0');
SELECT * FROM idemkey.start('charge', 'f', '1', lease => '1 day -25 hours');
SELECT * FROM idemkey.start('charge', 'g', NULL);
SELECT * FROM idemkey.start('charge', NULL, '1');
SELECT action, attempt FROM idemkey.start('charge', 'g', '1');
SELECT idemkey.extend('g', 1, '-1 second');
SELECT idemkey.fail('g', 1, NULL, retry_after => '-1 second');
SELECT idemkey.succeed('g', NULL);
SELECT idemkey.succeed('g', 1, NULL, 'another scope');
SELECT idemkey.resolve('g', 1, 'succeeded', NULL, 'too soon');
SELECT idemkey.resolve('g', 1, 'done', NULL, 'why');
SELECT idemkey.resolve('g', 1, NULL, NULL, 'why');
SELECT idemkey.resolve('g', 1, 'failed', NULL, E' \n');
SELECT idemkey.resolve('g', 1, 'failed');
SELECT idemkey.abandon('h', 1) FROM idemkey.cancel('h');
SELECT state, attempt FROM idemkey.status('g');

DROP TABLE payments;
DROP ROUTINE pass, minutes, counted;
TRUNCATE idemkey.ledger, idemkey.progress, idemkey.policy, idemkey.audit;
