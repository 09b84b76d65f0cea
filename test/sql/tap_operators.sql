-- Who may lift a guard, change a policy, or see across roles.
\set ECHO none
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
BEGIN;
CREATE EXTENSION pgtap;
SELECT plan(71);
\i test/sql/include/run_as.sql

CREATE ROLE regress_owner;
CREATE ROLE regress_app;
CREATE ROLE "regress_é, ""etl""";
CREATE ROLE regress_loader IN ROLE "regress_é, ""etl""";
CREATE ROLE regress_logins;
CREATE ROLE regress_blue IN ROLE regress_logins;
CREATE ROLE regress_green IN ROLE regress_logins;
CREATE ROLE regress_operator;
CREATE ROLE regress_super SUPERUSER;

-- A new installation, under default privileges that are wrong both ways.
ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO regress_app;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO regress_app;
ALTER DEFAULT PRIVILEGES REVOKE ALL ON FUNCTIONS FROM PUBLIC;
\i test/sql/include/reinstall.sql
ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO PUBLIC;

CREATE FUNCTION perform(statement text) RETURNS text LANGUAGE plpgsql
    AS $$ BEGIN EXECUTE statement; RETURN 'done'; END $$;
CREATE FUNCTION try_as(who text, statement text) RETURNS text
    RETURN left(run_as(who, format('SELECT perform(%L)', statement)), 5);

CREATE TABLE orders (item text, tenant text);
ALTER TABLE orders OWNER TO regress_owner;
GRANT ALL ON orders TO PUBLIC;

-- What is for operators is closed, until it is granted.
CREATE TEMP TABLE closed (statement text, privilege text);
INSERT INTO closed VALUES
    ($$SELECT idemkey.set_policy('op', frozen => true)$$, 'EXECUTE ON FUNCTION idemkey.set_policy'),
    ($$SELECT idemkey.reopen_policy('op', 'why')$$, 'EXECUTE ON FUNCTION idemkey.reopen_policy'),
    ($$SELECT idemkey.reset_policy('op')$$, 'EXECUTE ON FUNCTION idemkey.reset_policy'),
    ($$SELECT idemkey.revoke_prefix('old')$$, 'EXECUTE ON FUNCTION idemkey.revoke_prefix'),
    ($$SELECT idemkey.forget('none')$$, 'EXECUTE ON FUNCTION idemkey.forget(text)'),
    ($$SELECT idemkey.forget('none', 'k')$$, 'EXECUTE ON FUNCTION idemkey.forget(text, idemkey)'),
    ($$SELECT idemkey.suspected_duplicates('1 hour')$$, 'EXECUTE ON FUNCTION idemkey.suspected_duplicates'),
    ('CALL idemkey.purge()', 'EXECUTE ON PROCEDURE idemkey.purge'),
    ('TABLE idemkey.records', 'SELECT ON idemkey.records'),
    ('TABLE idemkey.needs_attention', 'SELECT ON idemkey.needs_attention'),
    ('TABLE idemkey.policies', 'SELECT ON idemkey.policies'),
    ('TABLE idemkey.protected_tables', 'SELECT ON idemkey.protected_tables'),
    ('TABLE idemkey.audit', 'SELECT ON idemkey.audit');
SELECT is(try_as('app', statement), '42501', 'closed: ' || statement) FROM closed;
SELECT is(perform(format('GRANT %s TO regress_operator', privilege)) || try_as('operator', statement),
    'donedone', 'granted: ' || statement) FROM closed;
SELECT CASE WHEN NOT :'is_extension' AND statement ~ 'stats' THEN skip('only in the extension')
    ELSE is(try_as('app', statement), '42501', 'closed: ' || statement) END
FROM unnest(ARRAY['TABLE idemkey.stats', 'SELECT idemkey.list_stats()', 'SELECT idemkey.reset_stats()',
    'TABLE idemkey.policy', 'TABLE idemkey.progress',
    $$SELECT idemkey.record_override('a', 'b', 'c')$$]) AS statement;
SELECT results_eq('SELECT DISTINCT role FROM idemkey.audit', ARRAY['regress_operator'],
    'the audit names the caller, not the owner of the function');

-- Operators work across roles.
SELECT is(try_as('app', $$SELECT idemkey.insert('orders', 'k', '{"item": "tea"}', 'acme')$$), 'done',
    'keyed writes are open to all');
SELECT is(run_as('operator', $$SELECT role, result ->> 'item' FROM idemkey.records$$),
    'regress_app tea', 'records shows other roles'' results');
SELECT is(run_as('operator', $$SELECT idemkey.forget('acme')$$), '1', 'forget erases them');

-- Logins that rotate
SELECT is(try_as('blue', $$SELECT idemkey.execute('pay', 'p', 'SELECT 1')$$), 'done', 'one login writes');
SELECT is(try_as('green', $$SELECT idemkey.execute('pay', 'p', 'SELECT 1')$$), '42501', 'the next cannot replay');
SELECT idemkey.set_policy('pay', shared_with => 'regress_logins');
SELECT is(run_as('green', $$SELECT replayed FROM idemkey.execute('pay', 'p', 'SELECT 1')$$), 'true',
    'until the policy shares the operation');
SELECT is(run_as('green', $$SELECT state FROM idemkey.status('p')$$), 'succeeded', 'for status too');
SELECT is(try_as('app', $$SELECT idemkey.claim('pay', 'p', '{}')$$), '42501', 'but not with others');

-- Guards belong to the table's owner.
SELECT is(try_as('app', $$SELECT idemkey.protect('orders')$$), '42501', 'only the owner protects');
SELECT is(try_as('owner', $$SELECT idemkey.protect('orders', exempt_roles => ARRAY['regress_é, "etl"'])$$),
    'done', 'and needs no more than that');
SELECT results_eq('SELECT exempt_roles[1] COLLATE "default" FROM idemkey.protected_tables',
    ARRAY['regress_é, "etl"'], 'the names of roles stay as they are');
SELECT CASE WHEN NOT :'is_extension' AND statement ~ '^CREATE' THEN skip('it takes an event trigger')
    ELSE is(try_as('app', statement), '42501', 'not for others: ' || statement) END
FROM unnest(ARRAY[
    $$SELECT idemkey.protect('orders', 'off')$$,
    $$SELECT idemkey.unprotect('orders')$$,
    $$SELECT idemkey.allow_unkeyed('orders')$$,
    'ALTER TABLE orders DISABLE TRIGGER idemkey_guard',
    'SET LOCAL session_replication_role = replica',
    $$CREATE OR REPLACE TRIGGER idemkey_guard AFTER INSERT ON orders FOR EACH ROW WHEN (false) EXECUTE FUNCTION idemkey.guard()$$]) AS statement;
SELECT is(try_as('app', $$CREATE TRIGGER other BEFORE UPDATE ON orders FOR EACH ROW
    EXECUTE FUNCTION suppress_redundant_updates_trigger()$$), 'done', 'other triggers are not affected');
SELECT is(try_as(who, 'INSERT INTO orders DEFAULT VALUES'), outcome, 'an unkeyed insert by ' || who)
FROM (VALUES ('app', 'IK005'), ('owner', 'IK005'), ('super', 'IK005'), ('loader', 'done')) AS v (who, outcome);

-- Row security asks for a scope, whatever the write goes through.
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY anyone ON orders USING (current_user <> '');
SELECT is(try_as('app', statement), outcome, outcome || ' under row security: ' || statement)
FROM (VALUES
    ($$SELECT idemkey.execute('op', 'e', 'UPDATE orders SET item = NULL')$$, 'IK004'),
    ($$SELECT idemkey.insert_many('orders', '[{"key": "m", "request": {}}]')$$, 'IK004'),
    ($$SELECT idemkey.claim('op', 'c', '{}'); INSERT INTO orders DEFAULT VALUES$$, 'IK004'),
    ($$SELECT idemkey.execute('op', 'e', 'TABLE orders')$$, 'IK004'),
    ($$SELECT idemkey.claim('op', 'c', '{}', 'acme'); INSERT INTO orders DEFAULT VALUES$$, 'done')
) AS v (statement, outcome);

-- An effect is its own role's, until an operator is granted resolve().
SELECT is(run_as('app', $$SELECT action FROM idemkey.start('charge', 'o', '1', 'acme', in_transaction => true)$$),
    'run', 'effects are open to all');
SELECT is(try_as('blue', statement), '42501', 'not another''s: ' || statement)
FROM unnest(ARRAY[
    $$SELECT idemkey.start('charge', 'o', '1', 'acme', in_transaction => true)$$,
    $$SELECT idemkey.extend('o', 1, NULL, 'acme')$$,
    $$SELECT idemkey.succeed('o', 1, NULL, 'acme')$$,
    $$SELECT idemkey.fail('o', 1, NULL, 'acme')$$,
    $$SELECT idemkey.abandon('o', 1, NULL, 'acme')$$]) AS statement;
SELECT is(run_as('app', $$SELECT idemkey.abandon('o', 1, NULL, 'acme')$$), 'true', 'its own role may');
SELECT is(run_as('operator', 'SELECT owner FROM idemkey.needs_attention'), 'regress_app',
    'and is its owner, where the policy names none');
\set resolve 'SELECT idemkey.resolve(''o'', 1, ''failed'', NULL, ''why'', ''acme'')'
SELECT is(try_as('app', :'resolve'), '42501', 'resolve is closed');
GRANT EXECUTE ON FUNCTION idemkey.resolve TO regress_operator;
SELECT is(run_as('operator', :'resolve'), 'true', 'and works across roles');
SELECT is((SELECT role FROM idemkey.audit WHERE action = 'resolve'), 'regress_operator', 'saying who');

SELECT * FROM finish();
ROLLBACK;
