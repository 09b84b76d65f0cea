-- The public names and signatures, which clients depend on.
\set ECHO none
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
BEGIN;
CREATE EXTENSION pgtap;
SELECT plan(89);
\i test/sql/include/edition.sql

SELECT has_schema('idemkey');
SELECT has_type('public', 'idemkey', 'the type is in the install schema');
\if :is_extension
SELECT set_eq(
    $$SELECT oprname::text FROM pg_operator
      WHERE oprleft = 'idemkey'::regtype AND oprright = oprleft
          AND oprnamespace = 'public'::regnamespace$$,
    ARRAY['=', '<>', '<', '<=', '>', '>='],
    'so are its operators');
SELECT set_eq(
    $$SELECT amname::text FROM pg_opclass JOIN pg_am AS am ON am.oid = opcmethod
      WHERE opcintype = 'idemkey'::regtype AND opcdefault$$,
    ARRAY['btree', 'hash'],
    'it has default btree and hash classes');
SELECT set_eq(
    $$SELECT format('%s to %s', castsource::regtype, casttarget::regtype) FROM pg_cast
      WHERE 'idemkey'::regtype IN (castsource, casttarget) AND castcontext = 'i'$$,
    ARRAY['text to idemkey', 'character varying to idemkey'],
    'only the casts from text and varchar are implicit');
\else
SELECT skip('the type is a domain', 3);
\endif

CREATE TEMP TABLE api (name name, keyed boolean, arguments text, result text);
INSERT INTO api VALUES
    ('insert', true,
     'target regclass, key idemkey, request jsonb, scope text DEFAULT NULL::text, '
     'identity jsonb DEFAULT NULL::jsonb, result_columns text[] DEFAULT NULL::text[]',
     'TABLE(result jsonb, replayed boolean)'),
    ('insert_many', true,
     'target regclass, items jsonb, scope text DEFAULT NULL::text, skip_refused boolean DEFAULT false',
     'TABLE(key idemkey, result jsonb, replayed boolean, error text)'),
    ('execute', true,
     'operation text, key idemkey, statement text, args jsonb DEFAULT ''[]''::jsonb, '
     'scope text DEFAULT NULL::text, identity jsonb DEFAULT NULL::jsonb, '
     'expect_rows bigint DEFAULT NULL::bigint',
     'TABLE(result jsonb, replayed boolean)'),
    ('claim', true, 'operation text, key idemkey, request jsonb, scope text DEFAULT NULL::text',
     'TABLE(result jsonb, replayed boolean)'),
    ('claim_nowait', true, 'operation text, key idemkey, request jsonb, scope text DEFAULT NULL::text',
     'TABLE(result jsonb, replayed boolean)'),
    ('complete', true, 'key idemkey, result jsonb, scope text DEFAULT NULL::text', 'jsonb'),
    ('status', true, 'key idemkey, scope text DEFAULT NULL::text',
     'TABLE(state text, operation text, result jsonb, attempt integer, '
     'created_at timestamp with time zone, expires_at timestamp with time zone)'),
    ('cancel', true, 'key idemkey, scope text DEFAULT NULL::text',
     'TABLE(cancelled boolean, result jsonb)'),
    ('start', true,
     'operation text, key idemkey, request jsonb, scope text DEFAULT NULL::text, '
     'lease interval DEFAULT NULL::interval, context jsonb DEFAULT NULL::jsonb, '
     'in_transaction boolean DEFAULT false',
     'TABLE(action text, state text, attempt integer, result jsonb, retry_after interval, '
     'downstream_key uuid)'),
    ('enqueue', true,
     'operation text, key idemkey, request jsonb, scope text DEFAULT NULL::text, '
     'run_at timestamp with time zone DEFAULT NULL::timestamp with time zone',
     'boolean'),
    ('take', true,
     'operation text, max_count integer DEFAULT 1, lease interval DEFAULT NULL::interval, '
     'in_transaction boolean DEFAULT false',
     'TABLE(scope text, key idemkey, request jsonb, attempt integer, downstream_key uuid)'),
    ('simulate_commit', true, '', 'void'),
    ('extend', true,
     'key idemkey, attempt integer, lease interval DEFAULT NULL::interval, scope text DEFAULT NULL::text',
     'timestamp with time zone'),
    ('succeed', true,
     'key idemkey, attempt integer, result jsonb DEFAULT NULL::jsonb, scope text DEFAULT NULL::text',
     'boolean'),
    ('fail', true,
     'key idemkey, attempt integer, error jsonb DEFAULT NULL::jsonb, scope text DEFAULT NULL::text, '
     'retry_after interval DEFAULT NULL::interval',
     'boolean'),
    ('abandon', true,
     'key idemkey, attempt integer, error jsonb DEFAULT NULL::jsonb, scope text DEFAULT NULL::text',
     'boolean'),
    ('resolve', true,
     'key idemkey, attempt integer, outcome text, result jsonb DEFAULT NULL::jsonb, '
     'note text DEFAULT NULL::text, scope text DEFAULT NULL::text',
     'boolean'),
    ('backoff', false, 'attempt integer', 'interval'),
    ('from_header', false, 'header text', 'idemkey'),
    ('generate', false, $$prefix text DEFAULT ''::text$$, 'idemkey'),
    ('derive', false, 'key idemkey, step text', 'idemkey');

-- A function that is missing fails its tests, and an overload breaks the plan.
CREATE TEMP VIEW declared AS
    SELECT api.*, p.* FROM api LEFT JOIN pg_proc AS p
        ON proname = name AND pronamespace = 'idemkey'::regnamespace
    ORDER BY name;

SELECT is(pg_get_function_arguments(oid), arguments, name || ': arguments') FROM declared;
SELECT is(pg_get_function_result(oid), result, name || ': result') FROM declared;
SELECT ok(NOT proisstrict AND NOT prosecdef, name || ': not strict, and runs as the caller')
FROM declared WHERE keyed;
SELECT is(proparallel::text, 'u', name || ': parallel unsafe') FROM declared WHERE keyed;
SELECT is_empty($$SELECT name FROM declared WHERE NOT keyed AND proisstrict AND result = 'idemkey'$$,
    'the functions that make keys are not strict either');
SELECT results_eq(
    $$SELECT name || ' ' || provolatile::text COLLATE "default" FROM declared WHERE provolatile <> 'v'$$,
    ARRAY['derive i', 'from_header i', 'status s'],
    'derive and from_header are immutable, status stable, and the rest volatile');

CREATE TEMP VIEW members AS
    SELECT classid, objid, o.type, o.schema, o.identity
    FROM pg_depend, pg_identify_object(classid, objid, 0) AS o
    WHERE deptype = 'e' AND refclassid = 'pg_extension'::regclass
        AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idemkey');

\if :is_extension
SELECT set_has('SELECT type FROM members',
    $$VALUES ('schema'), ('type'), ('table'), ('function'), ('operator'), ('cast'),
        ('operator class'), ('operator family')$$,
    'the next tests see every kind of member');

-- Newer servers also list the array and row types that they make themselves.
SELECT is_empty(
    $$SELECT type, identity FROM members
      WHERE NOT EXISTS (SELECT FROM pg_description WHERE (classoid, objoid) = (classid, objid))
          AND NOT EXISTS (SELECT FROM pg_type AS t
              WHERE (t.tableoid, t.oid) = (classid, objid) AND (typelem <> 0 OR typrelid <> 0))$$,
    'every member has a comment');
SELECT is_empty(
    $$SELECT pg_describe_object(d.classid, d.objid, 0)
      FROM members JOIN pg_depend AS d ON (refclassid, refobjid) = (members.classid, members.objid)
      WHERE d.classid IN ('pg_class'::regclass, 'pg_trigger'::regclass) AND deptype = 'a'
          AND NOT EXISTS (SELECT FROM pg_description WHERE (classoid, objoid) = (d.classid, d.objid))$$,
    'so have the indexes and triggers of its tables');
SELECT is_empty(
    $$SELECT identity FROM members WHERE type IN ('function', 'table') AND schema <> 'idemkey'$$,
    'functions and tables are in the schema idemkey');
\else
SELECT skip('there is no extension', 4);
\endif

CREATE TABLE tap_orders (id int GENERATED ALWAYS AS IDENTITY, item text);
SELECT results_eq(
    $$SELECT * FROM idemkey.insert(result_columns => '{id}', identity => '1', scope => 'tap',
          request => '{"item": "tea"}', key => 'named', target => 'tap_orders')$$,
    $$VALUES ('{"id": 1}'::jsonb, false)$$,
    'arguments can be passed by name');
SELECT results_eq(
    $$SELECT (idemkey.insert('tap_orders', 'star', '{"item": "tea"}', 'tap')).*$$,
    $$VALUES ('{"id": 2, "item": "tea"}'::jsonb, false)$$,
    '(f()).* calls the function once');

SELECT * FROM finish();
ROLLBACK;
