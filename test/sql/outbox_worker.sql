-- The functions through which the adapters' workers take and report.
\pset format unaligned
\set VERBOSITY terse
TRUNCATE idemkey.ledger, idemkey.progress, idemkey.outbox;

SELECT idemkey.set_policy('mail', lease => '1.5 s');
SELECT idemkey.lease_seconds('mail') = 1.5 AS own, idemkey.lease_seconds('charge') = 60 AS inherited;

-- A lapsed lease is told of once, and takes no place from an effect that is due.
SELECT idemkey.enqueue('mail', 'lapses', '1');
SELECT key FROM idemkey.take('mail', lease => '1 us');
SELECT idemkey.enqueue('mail', 'due', 'null');
SELECT key, request, attempt, state FROM idemkey.poll('mail', 1, false);
SELECT idemkey.succeed('due', 1);
SELECT count(*) FROM idemkey.poll('mail', 1, false);

-- Its worker may still extend it, and a second lapse is news again.
SELECT idemkey.extend('lapses', 1, '1 us') < now() + '1 hour' AS extended;
SELECT key, state FROM idemkey.poll('mail', 1, false);
SELECT idemkey.set_policy('mail', on_lapse => 'retry');
SELECT key, request, attempt, state FROM idemkey.poll('mail', 1, false);
SELECT idemkey.reset_policy('mail');

-- Each kind of report, and the same again
SELECT count(idemkey.enqueue('charge', 'k-' || n, '1', 'acme')) FROM generate_series(1, 6) AS n;
SELECT count(*) FROM idemkey.take('charge', 6);
SELECT '[["succeeded", "k-1", "acme", 1, {"id": 1}, null], ["failed", "k-2", "acme", 1, "declined", null],
    ["unknown", "k-3", "acme", 1, "timeout", null], ["retryable", "k-4", "acme", 1, "busy", null],
    ["retryable", "k-5", "acme", 1, "busy", 600], ["retryable", "k-6", "acme", 1, "busy", 1e300]]' AS reports \gset
SELECT is_first, state FROM idemkey.exchange(:'reports');
SELECT is_first, state FROM idemkey.exchange(:'reports');
SELECT key, result, last_error,
    CASE WHEN isfinite(deadline) THEN round(extract(epoch FROM deadline - now()) / 60) END AS minutes
FROM idemkey.records JOIN idemkey.progress USING (scope, key) WHERE scope = 'acme' ORDER BY key;

-- A report comes before the take, which may lease the same effect again.
SELECT idemkey.enqueue('mail', 'again', '[1]'), idemkey.succeed('lapses', 2);
SELECT key, attempt FROM idemkey.exchange('[]', 'mail', 1);
SELECT is_first, state, key, scope, request, attempt, lease_seconds = 60 AS leased
FROM idemkey.exchange('[["retryable", "again", "", 1, "busy", "0"]]', 'mail', 1);

-- A follow-up cannot commit a report, and nothing more is reported once it has tried.
BEGIN;
SELECT idemkey.forbid_commit(NULL) AS cursor FROM idemkey.exchange('[["succeeded", "k-3", "acme", 1, 1, null]]') \gset
COMMIT;
SELECT idemkey.forbid_commit(:'cursor') FROM idemkey.exchange('[["succeeded", "k-3", "acme", 1, 1, null]]');
SELECT idemkey.allow_commit(:'cursor');
SELECT state FROM idemkey.status('k-3', 'acme');

-- It may use savepoints, and follow up another effect.
BEGIN;
SELECT idemkey.forbid_commit(NULL) AS cursor FROM idemkey.exchange('[["succeeded", "k-3", "acme", 1, 1, null]]') \gset
SAVEPOINT own;
SELECT idemkey.forbid_commit(NULL) AS undone \gset
ROLLBACK TO own;
SELECT idemkey.allow_commit(idemkey.forbid_commit(NULL));
SELECT idemkey.allow_commit(:'cursor');
COMMIT;
SELECT state, (SELECT count(*) FROM pg_cursors) AS cursors FROM idemkey.status('k-3', 'acme');

-- A report finds its own rows, even if another's are where this session last saw them.
TRUNCATE idemkey.ledger, idemkey.progress, idemkey.outbox;
SELECT count(idemkey.enqueue('move', 'k-' || n % 20, to_jsonb(n), (n / 20)::text)) FROM generate_series(0, 39) AS n;
CREATE TEMP TABLE taken AS SELECT * FROM idemkey.take('move', 40);
SELECT count(idemkey.succeed(key, attempt, request, scope)) FROM taken WHERE request::int % 4 = 0;
VACUUM FULL idemkey.progress, idemkey.outbox;
SELECT count(idemkey.abandon(key, attempt, request, scope)) FROM taken WHERE request::int % 4 > 0;
SELECT count(*), bool_and(context = last_error) AS own FROM idemkey.needs_attention;

-- Neither function gets around the privileges of those that it stands for.
CREATE ROLE regress_outsider;
SELECT idemkey.set_access('public', 'none');
SET ROLE regress_outsider;
SELECT * FROM idemkey.poll('charge', 1, true);
SELECT is_first, state FROM idemkey.exchange(:'reports');
RESET ROLE;
SELECT idemkey.set_access('public', 'application');
DROP ROLE regress_outsider;

TRUNCATE idemkey.ledger, idemkey.progress, idemkey.outbox, idemkey.audit;
