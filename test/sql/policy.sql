-- Policies, freezing and revoked prefixes.
\set SHOW_CONTEXT never
SET IntervalStyle = postgres;

CREATE TABLE orders (item text);
CREATE FUNCTION kept(key idemkey, scope text DEFAULT NULL) RETURNS interval LANGUAGE sql
    RETURN (SELECT expires_at - created_at FROM idemkey.status(key, scope));

-- A setting comes from the operation, else from *, else from the defaults.
TABLE idemkey.policies;
SELECT replayed FROM idemkey.insert('orders', 'built-in', '{}');
SELECT kept('built-in');
SELECT idemkey.set_policy('*', retention => '2 hours', owner => 'platform');
SELECT idemkey.set_policy('public.orders', tombstone => '300 years');
SELECT replayed FROM idemkey.insert('orders', 'inherited', '{}');
SELECT idemkey.set_policy('"public"."orders"', retention => '3 days', owner => '');
SELECT replayed FROM idemkey.insert('orders', 'own', '{}');
SELECT kept('built-in') AS built_in, kept('inherited') AS inherited, kept('own') AS own;
SELECT operation, retention, tombstone, owner FROM idemkey.policies ORDER BY 1;

-- A change is seen at once, and goes with a rollback.
BEGIN;
SELECT idemkey.set_policy('public.orders', require_scope => true);
SELECT * FROM idemkey.insert('orders', 'k', '{}');
ROLLBACK;
SELECT replayed FROM idemkey.insert('orders', 'k', '{}');
SELECT idemkey.set_policy('*', require_scope => true);
SELECT * FROM idemkey.execute('other', 'e', 'SELECT');
\echo :SQLSTATE
SELECT replayed FROM idemkey.execute('other', 'e', 'SELECT', scope => 'acme');
SELECT cancelled FROM idemkey.cancel('e');
SELECT cancelled FROM idemkey.cancel('e', 'acme');
SELECT cancelled FROM idemkey.cancel('unused', 'acme');
SELECT operation IS NULL AS has_no_operation FROM idemkey.records WHERE key = 'unused';
SELECT idemkey.reset_policy('*'), idemkey.reset_policy('public.orders');
SELECT operation, retention, require_scope FROM idemkey.policies;

-- Prefixes are asked of new keys only.  Revoking refuses old ones too.
SELECT idemkey.set_policy('public.orders', key_prefixes => '{web_, "50%"}');
SELECT replayed FROM idemkey.insert('orders', 'web_1', '{}');
SELECT replayed FROM idemkey.insert('orders', '50%', '{}');
SELECT replayed FROM idemkey.insert('orders', 'webs', '{}');
SELECT replayed FROM idemkey.insert('orders', 'k', '{}');
SELECT idemkey.revoke_prefix('web_');
SELECT replayed FROM idemkey.insert('orders', 'web_1', '{}');
SELECT replayed FROM idemkey.claim('other', 'web_2', '{}', 'acme');
SELECT cancelled FROM idemkey.cancel('web_1');
DELETE FROM idemkey.revoked_prefixes;
SELECT idemkey.set_policy('public.orders', key_prefixes => '{}');
SELECT replayed FROM idemkey.insert('orders', 'web_1', '{}');
SELECT replayed FROM idemkey.insert('orders', 'webs', '{}');

-- Prefixes may start with one another.  Try every key of up to six a's and b's.
CREATE FUNCTION is_refused(key text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM idemkey.execute('any', key, 'SELECT 1 AS one');
    RETURN false;
EXCEPTION WHEN SQLSTATE 'IK004' THEN
    RETURN true;
END $$;
BEGIN;
INSERT INTO idemkey.revoked_prefixes
    SELECT unnest('{aab, ab, aba, abbb, baaa, baab, babab, bbb, bbba}'::text[]);
SELECT count(*) FILTER (WHERE is_revoked) AS revoked, bool_and(is_refused(key) = is_revoked) AS agrees
FROM generate_series(2, 127) AS n, translate(substr(ltrim(n::bit(7)::text, '0'), 2), '01', 'ab') AS key,
    LATERAL (SELECT bool_or(starts_with(key, prefix)) FROM idemkey.revoked_prefixes) AS r (is_revoked);
ROLLBACK;
DROP FUNCTION is_refused;

-- A frozen policy stays as it is, whatever becomes of the defaults.
SELECT idemkey.set_policy('public.orders', frozen => true);
SELECT idemkey.set_policy('public.orders', retention => '1 second');
\echo :SQLSTATE
SELECT idemkey.set_policy('public."orders"', frozen => false);
SELECT idemkey.reset_policy('public.orders');
SELECT idemkey.set_policy('*', retention => '1 second', key_prefixes => '{x}');
SELECT replayed FROM idemkey.insert('orders', 'frozen', '{}');
SELECT kept('frozen');
SELECT idemkey.reopen_policy('public.orders', ' ');
SELECT idemkey.reopen_policy('public.orders', NULL);
SELECT idemkey.reopen_policy('public.orders', 'the broker now keeps messages for a week');
SELECT idemkey.reopen_policy('public.orders', 'again');
SELECT idemkey.reset_policy('public.orders');

-- Frozen defaults cannot be got around by a policy for one operation.
SELECT idemkey.set_policy('*', frozen => true);
SELECT idemkey.set_policy('refund', retention => '1 minute');
SELECT idemkey.reopen_policy('refund', 'a new operation');
SELECT idemkey.set_policy('refund', retention => '1 minute');
SELECT operation, retention, frozen FROM idemkey.policies ORDER BY 1;
SELECT action, operation, note, login = session_user AND role = current_user AS by_us
FROM idemkey.audit ORDER BY recorded_at;
TRUNCATE idemkey.policy, idemkey.audit;

-- Nonsense is refused with its cause.
SELECT idemkey.set_policy('op', retention => '-1 hour');
\echo :SQLSTATE
SELECT idemkey.set_policy('op', tombstone => '200000 years');
SELECT idemkey.set_policy('op', lease => '0');
SELECT idemkey.set_policy('op', max_attempts => 0);
SELECT idemkey.set_policy('op', on_busy => 'queue');
SELECT idemkey.set_policy('op', on_lapse => 'Retry');
SELECT idemkey.set_policy('op', shared_with => 'regress_nobody');
SELECT idemkey.set_policy('op', key_prefixes => '{a, ""}');
SELECT idemkey.set_policy('op', key_prefixes => '{NULL}');
SELECT idemkey.set_policy('op', key_prefixes => '{é}');
SELECT idemkey.set_policy(NULL, retention => '1 hour');
SELECT idemkey.set_policy('', retention => '1 hour');
SELECT idemkey.reset_policy(NULL);
SELECT idemkey.revoke_prefix('');
SELECT idemkey.revoke_prefix(NULL);
SELECT operation FROM idemkey.policies;

-- A table's name in any but its qualified form gets a warning.
CREATE TABLE "Line Items" (n int);
SELECT idemkey.set_policy('orders', retention => '1 hour');
SELECT idemkey.set_policy('Public.Orders', retention => '1 hour');
SELECT idemkey.set_policy('public.Line Items', retention => '1 hour');
SELECT idemkey.set_policy('public."Line Items"', retention => '1 hour');
SELECT idemkey.set_policy('charge card', retention => '1 hour');
SELECT replayed FROM idemkey.insert('"Line Items"', 'line', '{}');
SELECT kept('line');

DROP FUNCTION kept;
DROP TABLE orders, "Line Items";
TRUNCATE idemkey.ledger, idemkey.policy;
