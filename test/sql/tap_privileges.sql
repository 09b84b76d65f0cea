-- Who may write, replay and read what: roles, grants and row security.
\set ECHO none
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
BEGIN;
CREATE EXTENSION pgtap;
SELECT plan(88);

CREATE ROLE regress_owner;
CREATE ROLE regress_alice;
CREATE ROLE regress_bob;
CREATE ROLE regress_member IN ROLE regress_alice;
CREATE ROLE regress_noinherit NOINHERIT IN ROLE regress_alice;
CREATE ROLE regress_leaver;
CREATE ROLE regress_super SUPERUSER;
CREATE SCHEMA tap AUTHORIZATION regress_owner;
GRANT USAGE ON SCHEMA tap TO PUBLIC;
SET LOCAL search_path = tap, public;

-- A new installation, under default privileges that open every new table.
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO regress_bob WITH GRANT OPTION;
\i test/sql/include/reinstall.sql
CREATE TABLE control ();
ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM PUBLIC, regress_bob;

\i test/sql/include/run_as.sql

-- These three only build queries for run_as().
CREATE FUNCTION put(target text, key text, request text, scope text DEFAULT NULL,
    result_columns text DEFAULT NULL) RETURNS text
RETURN format('SELECT * FROM idemkey.insert(%L, %L, %L, %L, NULL, %L)',
    target, key, request, scope, result_columns);
CREATE FUNCTION status(key text, scope text DEFAULT NULL) RETURNS text
RETURN format('SELECT state, result FROM idemkey.status(%L, %L)', key, scope);
CREATE FUNCTION cancel(key text, scope text DEFAULT NULL) RETURNS text
RETURN format('SELECT * FROM idemkey.cancel(%L, %L)', key, scope);

CREATE FUNCTION key_denied(key text) RETURNS text
RETURN format('42501 permission denied for idempotency key "%s"', key);
CREATE FUNCTION needs_scope(target text) RETURNS text
RETURN format('IK004 keyed write to table "%s" needs a scope', target);

\echo # The ledger
SELECT ok(has_table_privilege('public', 'control', 'SELECT'),
    'default privileges were in force at installation');
SELECT is_empty(
    $$SELECT relname, a.grantee::regrole FROM pg_class, aclexplode(relacl) AS a
      WHERE relnamespace = 'idemkey'::regnamespace AND relkind = 'r' AND a.grantee <> relowner
          AND (relname, a.privilege_type) <> ('namespace', 'SELECT')$$,
    'they opened none of the extension''s tables');
SELECT is(run_as(who, 'TABLE idemkey.' || name), '42501 permission denied for table ' || name,
    format('%s cannot read idemkey.%s', who, name))
FROM (VALUES ('alice', 'ledger'), ('alice', 'outbox'), ('bob', 'ledger'), ('bob', 'outbox')) AS t (who, name);

-- The rest runs on an ordinary installation.
\i test/sql/include/reinstall.sql
SELECT ok(NOT has_table_privilege('public', name,
        'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER'),
    name || ' is closed to PUBLIC')
FROM unnest(ARRAY['idemkey.ledger', 'idemkey.outbox']) AS name;

\echo # The role check
SET ROLE regress_owner;
CREATE TABLE orders (item text, code text DEFAULT 'secret', author text DEFAULT current_user);
GRANT SELECT, INSERT ON orders TO PUBLIC;
RESET ROLE;

\set tea '{"item": "tea"}'
\set first '{"code": "secret", "item": "tea", "author": "regress_alice"}'
CREATE TABLE calls (name text, query text, answer text);
INSERT INTO calls VALUES
    ('insert', put('orders', 'k', :'tea'), :'first' || ' true'),
    ('status', status('k'), 'succeeded ' || :'first'),
    ('cancel', cancel('k'), 'false ' || :'first');

SELECT is(run_as('alice', put('orders', 'k', :'tea')), :'first' || ' false',
    'a write runs as its caller, who needs no grant on the extension');
SELECT is(run_as('alice', query), answer, name || ': the writer passes') FROM calls;
SELECT is(run_as('bob', query), key_denied('k'), name || ': another role is refused') FROM calls;
SELECT matches(error, '^42501 (?!.*(secret|alice))', name || ': and told neither result nor role')
FROM calls, run_as('bob', query, true) AS error;
SELECT is(run_as('member', query), CASE name WHEN 'insert' THEN answer ELSE key_denied('k') END,
    name || ': a member believes only an insert') FROM calls;
SELECT is(run_as('noinherit', query), key_denied('k'), name || ': a NOINHERIT member is refused') FROM calls;
SELECT is(run_as('super', query), CASE name WHEN 'insert' THEN answer ELSE key_denied('k') END,
    name || ': so does a superuser') FROM calls;
SELECT is(run_as('owner', status('k')), key_denied('k'), 'owning the table is not enough');
SELECT is(run_as('bob', put('orders', 'k', '{"item": "coffee"}')), key_denied('k'),
    'another role cannot learn whether its request matches');
SELECT is(count(*), 1::bigint, 'none of those calls wrote a row') FROM orders;

SELECT is(run_as('member', put('orders', 'm', :'tea', NULL, '{author}')),
    '{"author": "regress_member"} false', 'a member writes as itself');
SELECT is(run_as('alice', status('m')), key_denied('m'), 'so its group is refused');
REVOKE regress_alice FROM regress_member;
SELECT is(run_as('member', query), key_denied('k'), name || ': a former member is refused') FROM calls;

SELECT is(run_as('alice', cancel('c')), 'true', 'a role cancels an unused key');
SELECT is(run_as('bob', put('orders', 'c', :'tea')), key_denied('c'),
    'the role check covers that record too');

SELECT is(run_as('leaver', put('orders', 'd', :'tea', NULL, '{item}')), :'tea' || ' false',
    'a role writes, and is then dropped');
DROP ROLE regress_leaver;
SELECT is(run_as('bob', query), key_denied('d'), name || ': its key stays closed')
FROM (VALUES ('insert', put('orders', 'd', :'tea')), ('status', status('d')),
    ('cancel', cancel('d'))) AS t (name, query);
SELECT is(run_as('super', put('orders', 'd', :'tea')), key_denied('d'), 'not even a superuser believes it');

\echo # Table privileges
\set denied '42501 permission denied for table orders'
REVOKE INSERT ON orders FROM PUBLIC;
SELECT is(run_as('alice', put('orders', 'k', :'tea')), :'denied', 'a replay needs INSERT');
SELECT is(run_as('alice', put('orders', 'new', :'tea')), :'denied',
    'so does a first write, though its statement is cached');
SELECT is(run_as('alice', status('new')), 'no row', 'whose key stays free');
GRANT INSERT ON orders TO PUBLIC;
REVOKE SELECT ON orders FROM PUBLIC;
SELECT is(run_as('alice', put('orders', 'k', :'tea')), :'denied', 'a replay needs SELECT');
SELECT is(run_as('alice', put('orders', 'new', :'tea')), :'denied', 'so does a first write');
GRANT SELECT ON orders TO PUBLIC;
SELECT is(run_as('alice', put('orders', 'k', :'tea')), :'first' || ' true', 'a new grant restores the replay');

\echo # Column privileges
REVOKE ALL ON orders FROM PUBLIC;
GRANT INSERT (item) ON orders TO regress_alice;
SELECT is(run_as('alice', put('orders', 'blind', :'tea', NULL, '{}')), '{} false',
    'an empty result_columns needs no SELECT');
SELECT is(run_as('alice', put('orders', 'blind', :'tea', NULL, '{}')), '{} true', 'nor does its replay');
SELECT is(run_as('alice', put('orders', 'blind', :'tea')), '{} true',
    'a replay that asks for more gets only what was saved');
SELECT is(run_as('alice', put('orders', 'new', '{"code": "mine"}', NULL, '{}')), :'denied',
    'a column that was not granted cannot be written');
GRANT SELECT (item) ON orders TO regress_alice;
SELECT is(run_as('alice', put('orders', 'new', :'tea')), :'denied', 'the whole row needs every column');
SELECT is(run_as('alice', put('orders', 'new', :'tea', NULL, '{item,code}')), :'denied',
    'each result column needs SELECT');
SELECT is(run_as('alice', put('orders', 'new', :'tea', NULL, '{item}')), :'tea' || ' false',
    'a granted column is returned');
SELECT is(run_as('alice', put('orders', 'new', :'tea', NULL, '{item}')), :'tea' || ' true', 'and replayed');
SELECT is(run_as('alice', put('orders', 'k', :'tea', NULL, '{item}')), :'denied',
    'a replay is checked against the columns that were saved, not those it names');
REVOKE SELECT (item) ON orders FROM regress_alice;
GRANT SELECT (author) ON orders TO regress_alice;
SELECT is(run_as('alice', put('orders', 'new', :'tea', NULL, '{item}')), :'denied',
    'revoking a column stops its replay');

\echo # SECURITY DEFINER wrappers
REVOKE ALL ON orders FROM regress_alice;
SET ROLE regress_owner;
CREATE FUNCTION place_order(key text) RETURNS TABLE (result jsonb, replayed boolean)
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    AS $$SELECT * FROM idemkey.insert('tap.orders', key, '{"item": "tea"}', result_columns => '{author}')$$;
RESET ROLE;
SELECT is(run_as('alice', $$SELECT * FROM place_order('w')$$), '{"author": "regress_owner"} false',
    'a wrapper writes as its owner');
SELECT is(run_as('alice', $$SELECT * FROM place_order('w')$$), '{"author": "regress_owner"} true',
    'and replays');
SELECT is(run_as('bob', $$SELECT * FROM place_order('w')$$), '{"author": "regress_owner"} true',
    'for any of its callers, since it passes no scope');
SELECT is(run_as('alice', status('w')), key_denied('w'), 'the record is the owner''s, not the caller''s');
SELECT is(run_as('alice', $$SELECT * FROM place_order('k')$$), key_denied('k'),
    'and the caller''s own records are closed to the wrapper');

\echo # Row security
SET ROLE regress_owner;
CREATE TABLE notes (tenant text DEFAULT current_setting('test.tenant'), item text);
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON notes USING (tenant = current_setting('test.tenant'));
CREATE VIEW notes_view AS SELECT * FROM notes;
CREATE TABLE inbox (item text);
CREATE FUNCTION copy_to_notes() RETURNS trigger LANGUAGE plpgsql
    AS $$BEGIN INSERT INTO notes (item) VALUES (NEW.item); RETURN NULL; END$$;
CREATE TRIGGER copy AFTER INSERT ON inbox FOR EACH ROW EXECUTE FUNCTION copy_to_notes();
GRANT SELECT, INSERT ON notes, notes_view, inbox TO regress_alice;
RESET ROLE;

\set note_a '{"item": "tea", "tenant": "a"}'
\set note_b '{"item": "tea", "tenant": "b"}'
SET LOCAL test.tenant = 'a';
SELECT is(run_as('alice', put('notes', 'r', :'note_b', 'a')),
    '42501 new row violates row-level security policy for table "notes"', 'policies apply');
SELECT is(run_as('alice', status('r', 'a')), 'no row', 'a violation leaves the key free');
SELECT is(run_as('alice', put('notes', 'r', :'tea', 'a')), :'note_a' || ' false', 'for a row that passes');

SET LOCAL test.tenant = 'b';
SELECT is(run_as('alice', status('r', 'b')), 'no row', 'another tenant of the same role sees no record');
SELECT is(run_as('alice', put('notes', 'r', :'tea', 'b')), :'note_b' || ' false',
    'and the same key and request make its own row');
SELECT is(run_as('alice', put('notes', 'r', :'tea', 'b')), :'note_b' || ' true', 'which it replays');
SELECT is(run_as('alice', cancel('r', 'b')), 'false ' || :'note_b', 'and gets from cancel');
SET LOCAL test.tenant = 'a';
SET LOCAL idemkey.scope = 'a';
SELECT is(run_as('alice', put('notes', 'r', :'tea')), :'note_a' || ' true',
    'the first tenant replays its own, with the scope from the setting');
SELECT is(run_as('alice', put('notes', 'e', :'tea', '')), needs_scope('notes'),
    'an empty argument overrides the setting, and is refused');
RESET idemkey.scope;

CREATE TABLE routes (target text, route text);
INSERT INTO routes VALUES ('notes', 'directly'), ('notes_view', 'through a view'), ('inbox', 'through a trigger');
SELECT is(pg_temp.unscoped(run_as('alice', put(target, target, :'tea')), 'write to'), needs_scope('notes'),
    'an empty scope is refused ' || route)
FROM routes;
SELECT is_empty($$SELECT FROM routes, idemkey.status(target)$$, 'those keys stay free');
SELECT is(run_as('alice', put(target, target, :'tea', 'a', '{item}')), :'tea' || ' false', 'a scope passes ' || route)
FROM routes;
SELECT is(pg_temp.unscoped(run_as('alice', put(target, target, :'tea', NULL, '{item}')), 'write to'), needs_scope('notes'),
    'with the statement cached, it is still refused ' || route)
FROM routes;
SET ROLE regress_alice;
SELECT lives_ok($$INSERT INTO inbox VALUES ('tea')$$, 'an unkeyed write after a refusal needs no scope');
RESET ROLE;

SELECT is(run_as('owner', put('notes', 'o', :'note_b')), :'note_b' || ' false',
    'the owner needs no scope and meets no policy');
ALTER TABLE notes FORCE ROW LEVEL SECURITY;
SELECT is(run_as('owner', put('notes', 'f', :'note_a')), needs_scope('notes'), 'under FORCE it needs a scope');
SELECT is(run_as('owner', put('notes', 'o', :'note_b')), needs_scope('notes'), 'even to replay');
SELECT is(run_as('owner', put('notes', 'f', :'note_b', 'a')),
    '42501 new row violates row-level security policy for table "notes"', 'and meets the policy');
ALTER ROLE regress_alice BYPASSRLS;
SELECT is(run_as('alice', put('notes', 'bypass', :'note_b')), :'note_b' || ' false', 'BYPASSRLS needs no scope');

SELECT * FROM finish();
ROLLBACK;
