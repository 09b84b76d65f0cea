-- A key with no scope is refused where the database can tell that there are tenants.
\set ECHO none
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
BEGIN;
CREATE EXTENSION pgtap;
SELECT plan(97);
\i test/sql/include/run_as.sql

CREATE ROLE regress_app;
CREATE ROLE regress_owner;
CREATE ROLE regress_other;
CREATE TABLE log (n int);
GRANT ALL ON log TO PUBLIC;
CREATE FUNCTION note() RETURNS void SECURITY DEFINER LANGUAGE sql AS 'INSERT INTO public.log VALUES (1)';

-- Each call whose request does not say what it writes
CREATE FUNCTION calls(p text, scope text DEFAULT NULL) RETURNS TABLE (name text, query text)
BEGIN ATOMIC
    SELECT name, format(query, p || name, scope) FROM (VALUES
        ('claim', $$SELECT replayed FROM idemkey.claim('op', %1$L, '1', %2$L)
            WHERE replayed OR idemkey.complete(%1$L, '"secret"', %2$L) IS NOT NULL$$),
        ('start', $$SELECT action <> 'run' FROM idemkey.start('op', %L, '1', %L, in_transaction => true)$$),
        ('enqueue', $$SELECT NOT idemkey.enqueue('op', %L, '1', %L)$$),
        ('execute', $$SELECT replayed FROM idemkey.execute('op', %L, 'SELECT', scope => %L, identity => '1')$$),
        ('function', $$SELECT replayed FROM idemkey.execute('op', %L, 'SELECT public.note()', scope => %L)$$),
        ('insert', $$SELECT replayed FROM idemkey.insert('public.log', %L, '{}', %L, identity => '1')$$)
    ) AS t (name, query);
END;
CREATE FUNCTION claim(key text) RETURNS text RETURN (SELECT query FROM calls(key) WHERE name = 'claim');
CREATE FUNCTION needs_scope(key text) RETURNS text RETURN format('IK004 idempotency key "%s" needs a scope', key);

\echo # Row security
CREATE TABLE papers AS SELECT 'acme' AS tenant;
ALTER TABLE papers OWNER TO regress_owner;
GRANT SELECT (tenant) ON papers TO regress_app;
CREATE POLICY own ON papers USING (tenant = current_setting('app.tenant', true));
SELECT is(run_as('app', query), 'false', name || ' runs while row security is off') FROM calls('a');
ALTER TABLE papers ENABLE ROW LEVEL SECURITY;
SELECT is(run_as('app', query), needs_scope('a' || name), name || ' then does not replay') FROM calls('a');
SELECT is(run_as('app', query), needs_scope('b' || name), name || ' does not run either') FROM calls('b');
SELECT is(run_as('app', query), 'false', name || ' runs with a scope') FROM calls('b', 'acme');
SELECT is(run_as('app', $$SELECT idemkey.cancel('c')$$), needs_scope('c'), 'cancel needs one too');
SELECT is(run_as('app', $$SELECT replayed FROM idemkey.insert('log', 'c', '{}')$$), 'false',
    'an insert that names all of its row does not');

SELECT is(run_as('owner', claim('d')), 'false', 'the table''s owner has no tenants');
ALTER TABLE papers FORCE ROW LEVEL SECURITY;
SELECT is(run_as('owner', claim('d')), needs_scope('dclaim'), 'unless row security is forced');
ALTER ROLE regress_owner BYPASSRLS;
SELECT is(run_as('owner', claim('d')), 'true', 'and not bypassed');
CREATE FUNCTION as_owner(query text, OUT answer boolean) SECURITY DEFINER LANGUAGE plpgsql
AS 'BEGIN EXECUTE query INTO answer; END';
ALTER FUNCTION as_owner OWNER TO regress_owner;
SELECT is(run_as('app', format('SELECT as_owner(%L)', query)), needs_scope('dclaim'),
    'a definer''s function has the tenants of its caller')
FROM unnest(ARRAY[claim('d'), $$SELECT replayed FROM idemkey.insert('log', 'dclaim', '{}')$$]) AS query;

SELECT is(run_as('other', claim('e')), 'false', 'a role that cannot read the table has none');
GRANT regress_app TO regress_other;
SELECT is(run_as('other', claim('e')), needs_scope('eclaim'), 'until it joins a role that can');
REVOKE regress_app FROM regress_other;
SELECT is(run_as('other', claim('e')), 'true', 'and none once it has left');
CREATE VIEW inner_view AS TABLE papers;
CREATE VIEW outer_view AS TABLE inner_view;
GRANT SELECT ON outer_view TO regress_other;
SELECT is(run_as('other', claim('e')), needs_scope('eclaim'), 'reading through views counts');
DROP VIEW inner_view CASCADE;
ALTER EXTENSION pgtap ADD TABLE papers;
SELECT is(run_as('app', claim('f')), 'false', 'an extension''s table does not');
ALTER EXTENSION pgtap DROP TABLE papers;
ALTER POLICY own ON papers USING (true);
SELECT is(run_as('app', claim('f')), 'true', 'nor does a policy that shows every row');
DROP TABLE papers;

\echo # A schema for each tenant
CREATE SCHEMA acme CREATE TABLE orders (n int);
CREATE SCHEMA "Odd ""\, one" CREATE TABLE orders (n int);
CREATE SCHEMA tools CREATE TABLE notes (n int);
CREATE SCHEMA audit CREATE TABLE notes (n int, changed_at date);
CREATE SCHEMA archive CREATE TABLE log (n int);
GRANT USAGE ON SCHEMA acme, "Odd ""\, one", tools, audit, archive TO PUBLIC;
GRANT ALL ON ALL TABLES IN SCHEMA acme, "Odd ""\, one", tools, audit, archive TO PUBLIC;
CREATE FUNCTION run_in(path text, query text) RETURNS text LANGUAGE plpgsql SET search_path = public AS $$
BEGIN
    PERFORM set_config('search_path', path, true);
    RETURN public.run_as('app', query);
END $$;
\set odd '"Odd ""\\, one"'
CREATE VIEW all_calls AS SELECT * FROM calls('g');

SELECT is(run_in(:'odd' || ', public', query), 'false', name || ' runs for one tenant') FROM all_calls;
SELECT is(run_in('acme, public', query), needs_scope('g' || name), name || ' refuses another') FROM all_calls;
SELECT is(run_in(:'odd' || ', public', query), 'true', name || ' replays for the first') FROM all_calls;
SELECT is(run_in('pg_temp, tools, public, ' || :'odd', query), 'true', name || ' replays where names mean the same')
FROM all_calls;
SELECT is(run_in('public', query), needs_scope('g' || name), name || ' refuses a call from no tenant''s schema') FROM all_calls;
SELECT is(run_in('acme', query), 'false', name || ' runs for the other with a scope') FROM calls('g', 'acme');
SELECT is(run_in('acme', format($$SELECT * FROM idemkey.%s('gclaim')$$, name)), needs_scope('gclaim'),
    name || ' does not give the other the result')
FROM unnest('{status, cancel}'::text[]) AS name;
SELECT is(run_in(:'odd', $$SELECT cancelled FROM idemkey.cancel('withdrawnclaim')$$), 'true', 'one tenant cancels a key');
SELECT is(run_in('acme', claim('withdrawn')), needs_scope('withdrawnclaim'), 'which withdraws no request of the other');
SELECT is(run_in('acme', $$SELECT idemkey.succeed('gstart', 1)$$), 'true', 'a worker reports from any schema');

CREATE FUNCTION run_named(key text, statement text) RETURNS text
RETURN run_in('public', format($$SELECT replayed FROM idemkey.execute('op', %L, %L, identity => '1')$$, key, statement));
CREATE FUNCTION acme.own() RETURNS int RETURN 1;
CREATE FUNCTION :odd.own() RETURNS int RETURN 2;
SELECT is(concat_ws(' | ', run_named(key, format(statement, :'odd')), run_named(key, format(statement, 'acme')),
        run_named(key, format(statement, :'odd') || ' -- reworded')),
    concat_ws(' | ', 'false', needs_scope(key), 'true'), 'a statement may name the tenant: ' || statement)
FROM (VALUES ('i', 'INSERT INTO %s.orders VALUES (1)'), ('j', 'SELECT %s.own()')) AS t (key, statement);
SELECT is(run_in('public', format($$SELECT replayed FROM idemkey.insert(%1$L, %1$L, '{}')$$, target))
        || ' | ' || run_in('public', format('SELECT state FROM idemkey.status(%L)', target)),
    'false | ' || answer, 'status after an insert into ' || target)
FROM (VALUES ('acme.orders', needs_scope('acme.orders')), ('archive.log', 'succeeded')) AS t (target, answer);

SELECT is(run_in('tools, public, audit', claim('h')), 'false', 'a single tenant has several schemas');
DROP SCHEMA audit CASCADE;
SELECT is(run_in('public', claim('h')), 'true', 'and replays after its search_path has changed');
CREATE TABLE public.orders (n int);
SELECT is(run_in('public', claim('k')), 'false', 'one tenant may be in public');
SELECT is(run_in('acme, public', claim('k')), needs_scope('kclaim'), 'and another in front of it');

DROP SCHEMA :odd CASCADE;
SELECT is(run_in('acme, public', claim('g')), needs_scope('gclaim'), 'a tenant that has left keeps its results');

\echo # cancel with no scope
SELECT is(run_as('app', $$SELECT cancelled FROM idemkey.cancel('l')$$), 'true', 'an unused key is cancelled');
SELECT is(run_as('other', format($$SELECT replayed FROM idemkey.insert('log', %L, '{}', 'acme')$$, key)), 'false',
    'a scope has its own key ' || key)
FROM unnest('{l, m}'::text[]) AS key;
SELECT is(run_as('app', format('SELECT cancelled FROM idemkey.cancel(%L)', key)),
    format('IK004 idempotency key "%s" was used under a scope', key), 'it is not called cancelled: ' || key)
FROM unnest('{l, m}'::text[]) AS key;
SELECT is(run_as('app', $$SELECT state FROM idemkey.status('m')$$), 'no row', 'and nothing is recorded');
SELECT is(run_as('app', $$SELECT cancelled FROM idemkey.cancel('m', 'globex')$$), 'true', 'another scope can cancel it');
SELECT is(run_as('app', $$SELECT cancelled FROM idemkey.cancel('n', 'acme'), idemkey.cancel('n') AS c (again)$$), 'true',
    'a key that is only cancelled elsewhere was never applied');

\echo # take
SELECT count(idemkey.enqueue('mail', 'o', '1', scope)) FROM unnest('{"", acme, globex}'::text[]) AS scope;
SET LOCAL idemkey.scope = 'acme';
SELECT results_eq($$SELECT scope FROM idemkey.take('mail', 10, in_transaction => true)$$, '{acme}'::text[],
    'the setting keeps take to one scope');
SET LOCAL idemkey.scope = '';
SELECT results_eq($$SELECT scope FROM idemkey.take('mail', 10, in_transaction => true) ORDER BY 1$$,
    '{"", globex}'::text[], 'without it, take has every scope');

SELECT * FROM finish();
ROLLBACK;
