-- Whose records are believed, how far a replay needs privileges, and freeing a key.
\set ECHO none
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
BEGIN;
CREATE EXTENSION pgtap;
SELECT plan(166);
\i test/sql/include/edition.sql
\i test/sql/include/run_as.sql

CREATE ROLE regress_shop;
CREATE ROLE regress_reader;
CREATE ROLE regress_app IN ROLE regress_shop, regress_reader;
CREATE ROLE regress_blue IN ROLE regress_shop;
CREATE ROLE regress_outsider;
CREATE ROLE regress_operator;
CREATE ROLE regress_super SUPERUSER;
CREATE TABLE orders (item text, price int);
GRANT SELECT, INSERT, UPDATE ON orders TO regress_shop;
GRANT SELECT ON orders TO regress_reader;

-- These only build queries for run_as().  Every request is the same.
CREATE FUNCTION put(key text) RETURNS text
RETURN format($$SELECT replayed FROM idemkey.insert('orders', %L, '{"price": 1}')$$, key);
CREATE FUNCTION run(key text, statement text DEFAULT 'UPDATE orders SET price = 1') RETURNS text
RETURN format($$SELECT replayed FROM idemkey.execute('op', %L, %L, identity => '{"price": 1}')$$, key, statement);
CREATE FUNCTION claim(key text, operation text DEFAULT 'op') RETURNS text
RETURN format($$SELECT replayed, CASE WHEN NOT replayed THEN idemkey.complete(%1$L, '7') END
    FROM idemkey.claim(%2$L, %1$L, '{"price": 1}')$$, key, operation);
CREATE FUNCTION start(key text) RETURNS text
RETURN format($$SELECT action, CASE action WHEN 'run' THEN idemkey.succeed(%1$L, 1, '7') END
    FROM idemkey.start('op', %1$L, '{"price": 1}', in_transaction => true)$$, key);
CREATE FUNCTION denied(key text) RETURNS text
RETURN format('42501 permission denied for idempotency key "%s"', key);

-- Each way to forge a record, and each call that would believe it
CREATE FUNCTION forgeries(p text) RETURNS TABLE (name text, key text, forge text, call text)
BEGIN ATOMIC
    VALUES ('insert', p || 1, claim(p || 1, 'public.orders'), put(p || 1)),
        ('insert_many', p || 2, claim(p || 2, 'public.orders'), format(
            $$SELECT * FROM idemkey.insert_many('orders', '[{"key": "%s", "request": {"price": 1}}]', '', true)$$, p || 2)),
        ('execute', p || 3, run(p || 3, 'SELECT'), run(p || 3)),
        ('execute of a call', p || 4, claim(p || 4), run(p || 4, 'SELECT now()')),
        ('claim', p || 5, claim(p || 5), claim(p || 5)),
        ('start', p || 6, start(p || 6), start(p || 6)),
        ('status', p || 7, claim(p || 7), format('SELECT * FROM idemkey.status(%L)', p || 7)),
        ('cancel', p || 8, claim(p || 8), format('SELECT * FROM idemkey.cancel(%L)', p || 8));
END;
CREATE FUNCTION write_all(who text, prefix text) RETURNS text
RETURN (SELECT ok(bool_and(run_as(who, forge) ~ '^(false|run true)'), who || ' writes records') FROM forgeries(prefix));

\echo # No policy, and the application inherits from a role that only reads
SELECT write_all('reader', 'a');
SELECT is(run_as('app', call), denied(key), name) FROM forgeries('a');
SELECT is(run_as('super', call), denied(key), name || ', for a superuser') FROM forgeries('a');
SELECT idemkey.forget('', 'a1');
SELECT is(run_as('app', put('a1')), denied('a1'), 'a tombstone does not say that the key was applied');

SELECT write_all('shop', 'b');
SELECT is(run_as(who, call) = denied(key), name !~ '^insert',
    format('%s of %s believes a role that could write only about an insert', name, who))
FROM unnest('{app, super}'::text[]) AS who, forgeries('b');
SELECT is(run_as('shop', $$SELECT cancelled FROM idemkey.cancel('event')$$), 'true', 'a role cancels a key');
SELECT is(run_as('super', put('event')), denied('event'), 'a superuser does not take that for a withdrawal');
SELECT is(run_as('shop', $$SELECT idemkey.enqueue('mail', 'owed', '1')$$), 'true', 'a role enqueues');
SELECT is(run_as(who, query), answer, format('%s %s', who, name))
FROM unnest('{app, super}'::text[]) AS who, (VALUES
    ('does not take that', $$SELECT key FROM idemkey.take('mail', in_transaction => true)$$, 'no row'),
    ('nor count on it', $$SELECT idemkey.enqueue('mail', 'owed', '1')$$, denied('owed'))
) AS t (name, query, answer);
SET ROLE regress_reader;
SELECT replayed FROM idemkey.claim('op', 'switched', '1');
RESET ROLE;
SELECT is(idemkey.complete('switched', '7'), '7', 'a transaction completes its own claim under another role');

GRANT INSERT (item) ON orders TO regress_reader;
SELECT is(run_as('reader', claim('column', 'public.orders')), 'false 7', 'a role may insert one column');
SELECT is(run_as('app', put('column')), denied('column'), 'and is not believed about another');
REVOKE INSERT (item) ON orders FROM regress_reader;

\echo # Under shared_with
SELECT write_all('blue', 'early');
SELECT write_all('outsider', 'before');
SELECT idemkey.set_policy('*', shared_with => 'regress_shop');
SELECT write_all('outsider', 'c');
SELECT write_all('blue', 'd');
SELECT is(run_as('app', call), denied(key), name) FROM forgeries('c');
SELECT is(run_as('app', call), denied(key), name || ', older than the policy') FROM forgeries('before');
SELECT is(run_as('outsider', claim('c5')), 'true', 'a role outside it still replays its own');
SELECT doesnt_match(run_as(who, call), '^42501', format('%s of %s believes a member', name, who))
FROM unnest('{app, super}'::text[]) AS who, forgeries('d');
SELECT is(run_as('super', $$SELECT key FROM idemkey.take('mail', in_transaction => true)$$), 'owed',
    'and take has a member''s effect');

CREATE ROLE regress_logins ROLE regress_app, regress_reader;
SELECT idemkey.set_policy('public.orders', shared_with => 'regress_logins');
SELECT is(run_as('reader', claim('member', 'public.orders')), 'false 7', 'a member that cannot insert writes');
SELECT is(run_as('app', put('member')), denied('member'), 'and is not believed either');
SELECT idemkey.reset_policy('public.orders');

\echo # Logins that rotate
REVOKE regress_shop FROM regress_blue;
SELECT doesnt_match(run_as('app', call), '^42501', name || ' believes a former member') FROM forgeries('d');
DROP ROLE regress_blue, regress_outsider;
SELECT doesnt_match(run_as('app', call), '^42501', name || ' believes a dropped one') FROM forgeries('d');
SELECT doesnt_match(run_as('app', call), '^42501', name || ', older than the policy') FROM forgeries('early');
SELECT is(run_as(who, call), denied(key), format('%s of %s never believes a dropped outsider', name, who))
FROM unnest('{app, super}'::text[]) AS who, forgeries('c');
SELECT idemkey.reset_policy('*');

\echo # A replay of execute needs the privileges of its statement
CREATE ROLE regress_clerk;
CREATE TABLE purse AS SELECT 0 AS balance, 0 AS spare;
CREATE TABLE rates AS SELECT 2 AS rate;
CREATE VIEW rates_view AS TABLE rates;
CREATE FUNCTION fee() RETURNS int RETURN 1;
REVOKE ALL ON FUNCTION fee FROM PUBLIC;
CREATE TABLE needs (privilege text);
INSERT INTO needs VALUES ('UPDATE (balance) ON purse'), ('SELECT (spare) ON purse'),
    ('SELECT ON rates_view'), ('EXECUTE ON FUNCTION fee');
CREATE FUNCTION replay_without(privilege text, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    answer text;
BEGIN
    EXECUTE format('REVOKE %s FROM regress_clerk', privilege);
    answer := left(run_as('clerk', query), 5);
    EXECUTE format('GRANT %s TO regress_clerk', privilege);
    RETURN answer;
END $$;
SELECT format('GRANT %s TO regress_clerk', privilege) FROM needs \gexec
GRANT SELECT (balance) ON purse TO regress_clerk;
SELECT run('e', 'UPDATE purse SET balance = fee() + (SELECT rate FROM rates_view) RETURNING spare') AS credit \gset
SELECT is(run_as('clerk', :'credit'), 'false', 'it runs');
SELECT is(replay_without(privilege, :'credit'), '42501', 'not without ' || privilege) FROM needs;
SELECT is(run_as('clerk', :'credit'), 'true', 'it replays with them all');
ALTER TABLE purse DROP spare;
SELECT is(run_as('clerk', :'credit'), 'true', 'and when it no longer fits the schema');
SELECT is(replay_without(privilege, :'credit'), '42501', 'but still not without ' || privilege)
FROM needs WHERE privilege ~ 'UPDATE|rates';

\echo # Row security on a table that is only read
CREATE TABLE papers AS SELECT 'private' AS body;
CREATE FUNCTION first_paper() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN (TABLE papers); END';
CREATE VIEW all_papers AS TABLE papers;
CREATE TABLE folders (id int PRIMARY KEY);
CREATE TABLE filed (folder int REFERENCES folders);
INSERT INTO folders VALUES (1);
GRANT ALL ON papers, all_papers, filed TO regress_clerk;
SELECT is(run_as('clerk', run('old', 'TABLE papers')), 'false', 'a key from before row security');
ALTER TABLE papers ENABLE ROW LEVEL SECURITY;
ALTER TABLE folders ENABLE ROW LEVEL SECURITY;
SELECT is(pg_temp.unscoped(run_as('clerk', query), 'read of'), 'IK004 keyed read of table "papers" needs a scope', name)
FROM (VALUES ('does not replay', run('old', 'TABLE papers')),
    ('even if its statement no longer fits', run('old', 'SELECT gone FROM papers')),
    ('a subquery is refused', run('r', 'SELECT EXISTS (TABLE papers)')),
    ('so is a function', run('r', 'SELECT first_paper()')),
    ('and an open claim', $$SELECT first_paper() FROM idemkey.claim('op', 'r', '1')$$)
) AS t (name, query);
SELECT is(run_as('clerk', query), answer, name)
FROM (VALUES
    ('a scope passes', $$SELECT replayed FROM idemkey.execute('op', 'r', 'TABLE papers', scope => 'a')$$, 'false'),
    ('so does a view that row security does not filter', run('v', 'TABLE all_papers'), 'false'),
    ('and the check of a foreign key', run('f', 'INSERT INTO filed VALUES (1)'), 'false'),
    ('and a read after complete', 'SELECT first_paper() IS NULL FROM (' || claim('late') || ') AS c', 'true')
) AS t (name, query, answer);

\echo # Freeing a key
CREATE ROLE regress_squatter;
SELECT is(run_as('squatter', $$SELECT cancelled FROM idemkey.cancel('x')$$), 'true', 'any login can cancel a key');
SELECT is(run_as('squatter', $$SELECT action FROM idemkey.start('op', 'y', '1', lease => '9000 years', in_transaction => true)$$),
    'run', 'or lease one');
CREATE FUNCTION release(key text, state text, role text DEFAULT 'regress_squatter') RETURNS text
RETURN format($$SELECT idemkey.release('', %L, %L, %L, 'not ours')$$, key, role, state);
SELECT matches(run_as('app', release('x', 'cancelled')), '^42501', 'release is closed');
GRANT EXECUTE ON FUNCTION idemkey.release TO regress_operator;
SELECT is(run_as('operator', query), answer, name)
FROM (VALUES
    ('another state frees nothing', release('x', 'pending'), 'false'),
    ('nor does another role', release('x', 'cancelled', 'regress_app'), 'false'),
    ('a reason is required', $$SELECT idemkey.release('', 'x', 'a', 'b', ' ')$$, '22023 note must not be blank'),
    ('so is a scope', $$SELECT idemkey.release(NULL, 'x', 'a', 'b', 'c')$$, '22004 scope must not be null'),
    ('the cancelled key is freed', release('x', 'cancelled'), 'true'),
    ('and the leased one', release('y', 'pending'), 'true'),
    ('once', release('y', 'pending'), 'false')
) AS t (name, query, answer);
SELECT is(run_as('app', put('x')), 'false', 'the application writes under the one');
SELECT is(run_as('app', start('y')), 'run true', 'and starts the other');
SELECT is(run_as('operator', release('x', 'cancelled')), 'false', 'a repeat does not free it again');
SELECT results_eq(
    $$SELECT concat_ws(' | ', role, key, attempt, outcome, note) COLLATE "default" FROM idemkey.audit
      WHERE action = 'release' ORDER BY key$$,
    ARRAY['regress_operator | x | was cancelled, by role regress_squatter | not ours',
        'regress_operator | y | 1 | was pending, by role regress_squatter | not ours'],
    'both are in the audit');

\echo # Levels of access
CREATE FUNCTION can(who text) RETURNS text
RETURN concat_ws(' ',
    CASE WHEN run_as(who, 'SELECT * FROM idemkey.cancel(idemkey.generate())') !~ '^42501' THEN 'write' END,
    CASE WHEN run_as(who, 'TABLE idemkey.health') !~ '^42501' THEN 'watch' END,
    CASE WHEN run_as(who, 'TABLE idemkey.records') !~ '^42501' THEN 'read' END,
    CASE WHEN run_as(who, $$SELECT idemkey.reset_policy('op')$$) !~ '^42501' THEN 'operate' END);
SELECT is(can('squatter'), 'write', 'PUBLIC starts as an application');
SELECT idemkey.set_access('public', 'none');
SELECT is(idemkey.set_access('regress_squatter', level) || can('squatter'), abilities, level)
FROM (VALUES ('operator', 'write watch read operate'), ('monitor', 'watch'), ('application', 'write'),
    ('none', '')) AS t (level, abilities);
GRANT pg_monitor TO regress_squatter;
SELECT is(can('squatter'), 'watch', 'pg_monitor has the view of health');
SELECT throws_ok($$SELECT idemkey.set_access('regress_nobody', 'none')$$, '42704');
SELECT throws_ok($$SELECT idemkey.set_access('public', 'all')$$, '22023');

SELECT * FROM finish();
ROLLBACK;
