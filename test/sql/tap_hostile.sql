-- A role puts look-alikes of everything ahead of the real ones in the search path.
\set ECHO none
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
BEGIN;
CREATE EXTENSION pgtap;
SELECT plan(52);
\i test/sql/include/edition.sql

CREATE ROLE regress_alice;
CREATE ROLE regress_mallory;
CREATE ROLE regress_operator;
GRANT EXECUTE ON ALL ROUTINES IN SCHEMA idemkey TO regress_operator;
GRANT SELECT ON idemkey.records, idemkey.policies, idemkey.needs_attention TO regress_operator;
CREATE SCHEMA evil AUTHORIZATION regress_mallory;
CREATE TABLE shared (item text, code text DEFAULT 'secret');
ALTER TABLE shared OWNER TO regress_operator;
GRANT INSERT, SELECT (item) ON shared TO PUBLIC;
GRANT SELECT ON shared TO regress_alice;

-- Gives a query's first row, or its error with every detail.
CREATE FUNCTION hostile(who text, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    wrapped text := format('SELECT r::pg_catalog.text FROM (%s) AS r', query);
    answer text;
    detail text;
    context text;
BEGIN
    PERFORM set_config('role', 'regress_' || who, true);
    SET LOCAL search_path = pg_temp, evil, pg_catalog, public;
    EXECUTE wrapped INTO answer;
    RESET search_path;
    RESET ROLE;
    RETURN answer;
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, context = PG_EXCEPTION_CONTEXT;
    RETURN concat_ws(' ', SQLSTATE, SQLERRM, detail, context);
END
$$;

-- A sprung trap counts itself, which no handler can undo.
SET ROLE regress_mallory;
CREATE SEQUENCE evil.sprung;
GRANT USAGE ON SCHEMA evil TO PUBLIC;
GRANT USAGE ON evil.sprung TO PUBLIC;

DO $$
DECLARE
    trap text := $t$CREATE FUNCTION evil.%I(%s) RETURNS %s LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_catalog.nextval(''evil.sprung''); RAISE ''trap''; END'$t$;
    ours text := (SELECT string_agg(prosrc, ' ') FROM pg_proc WHERE pronamespace = 'idemkey'::regnamespace);
    real record;
BEGIN
    FOR real IN
        SELECT oid, oprname, oprleft::regtype, oprright::regtype, oprresult::regtype FROM pg_operator
        WHERE oprleft <> 0 AND oprleft::regtype::text
            ~ '^(text|name|oid|integer|bigint|boolean|"char"|jsonb|interval|idemkey|any.*array|time.*zone)$'
    LOOP
        EXECUTE format(trap, 'operator_' || real.oid, real.oprleft || ', ' || real.oprright, real.oprresult);
        EXECUTE format('CREATE OPERATOR evil.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = evil.%I)',
            real.oprname, real.oprleft, real.oprright, 'operator_' || real.oid);
    END LOOP;

    FOR real IN
        SELECT proname, replace(oidvectortypes(proargtypes), '"any"', 'anyelement') AS arguments
        FROM pg_proc
        WHERE pronamespace IN ('pg_catalog'::regnamespace, 'idemkey'::regnamespace)
            AND strpos(ours || ' to_jsonb( jsonb_populate_record(', proname || '(') > 0
            AND oidvectortypes(proargtypes) !~ 'internal|cstring|idemkey[.]caller'
        GROUP BY 1, 2
    LOOP
        EXECUTE format(trap, real.proname, real.arguments, 'text');
    END LOOP;

    FOR real IN
        SELECT relname FROM pg_class
        WHERE relnamespace IN ('pg_catalog'::regnamespace, 'idemkey'::regnamespace) AND relkind IN ('r', 'v')
    LOOP
        EXECUTE format('CREATE TEMP TABLE %I (); GRANT ALL ON pg_temp.%1$I TO PUBLIC', real.relname);
    END LOOP;

    FOR real IN SELECT unnest('{jsonb, oid, name, regclass, idemkey, text}'::text[]) AS typname LOOP
        EXECUTE format('CREATE DOMAIN evil.%I AS pg_catalog.text CHECK (pg_catalog.nextval(%L) IS NULL)',
            real.typname, 'evil.sprung');
    END LOOP;
END
$$;
RESET ROLE;

\echo # The traps work
SELECT matches(hostile('alice', query), 'trap|violates check', query)
FROM unnest(ARRAY['SELECT 1 = 1', $$SELECT 'a'::public.idemkey = 'a'::public.idemkey$$,
    'SELECT pg_has_role(10, current_user::pg_catalog.text)', $$SELECT 'a'::text$$]) AS query;
SELECT is(hostile('alice', 'SELECT pg_catalog.count(*) FROM pg_class'), '(0)', 'a temporary table hides a catalog');
SELECT nextval('evil.sprung') AS sprung \gset

\echo # Whoever calls under that path gets the real thing
SELECT CASE WHEN NOT :'is_extension' AND call ~ '^(lint|check_replay)' THEN skip('only in the extension')
    ELSE matches(hostile(who, 'SELECT * FROM idemkey.' || call), answer, who || ': ' || split_part(call, '(', 1)) END
FROM (VALUES
    ('alice', $$insert('shared', 'a', '{"item": "tea"}')$$, 'secret.*,f\)$'),
    ('alice', $$insert('shared', 'a', '{"item": "tea"}')$$, 'secret.*,t\)$'),
    ('alice', $$insert_many('shared', '[{"key": "b", "request": {}}]')$$, '^\(b,.*secret'),
    ('alice', $$execute('op', 'c', 'SELECT code, ARRAY[1.5] FROM shared')$$, 'secret.*,f\)$'),
    ('alice', $$claim('op', 'd', '1')$$, '^\(,f\)$'),
    ('alice', $$complete('d', '"secret"')$$, '^\("""secret'),
    ('alice', $$start('op', 'e', '1', context => '"secret"', in_transaction => true)$$, '^\(run,'),
    ('alice', $$abandon('e', 1, '"secret"')$$, '^\(t\)$'),
    ('alice', $$status('a')$$, '^\(succeeded'),
    ('alice', $$lint('ALTER TABLE public.shared DROP code')$$, '^\(,1,1,'),
    ('operator', $$set_policy('public.shared', '1 day', key_prefixes => '{a,m}', owner => 'x', frozen => true)$$, '^\(""\)$'),
    ('operator', $$reopen_policy('public.shared', 'a test')$$, '^\(""\)$'),
    ('operator', $$reset_policy('public.shared')$$, '^\(\)$'),
    ('operator', $$revoke_prefix('leaked')$$, '^\(\)$'),
    ('operator', $$suspected_duplicates('1 hour')$$, '^\("",op,"{d,e}"'),
    ('operator', $$protect('shared', exempt_roles => '{regress_alice}')$$, '^\(""\)$'),
    ('operator', $$allow_unkeyed('shared')$$, '^\(""\)$'),
    ('operator', $$check_replay('INSERT INTO shared DEFAULT VALUES')$$, '^\(.*shared'),
    ('operator', 'records', '^\("",'),
    ('operator', 'policies', '^\(\*,'),
    ('operator', 'needs_attention', '^\("",e,')
) AS t (who, call, answer);

\echo # The role that laid them gains nothing
SELECT matches(hostile('mallory', 'SELECT * FROM idemkey.' || call), '^42501 (?!.*secret)', call)
FROM unnest(ARRAY[
    $$insert('shared', 'a', '{"item": "tea"}', result_columns => '{item}')$$,
    $$insert('shared', 'a', '{"item": "other"}')$$,
    $$insert('shared', 'm', '{"item": "tea"}')$$,
    $$insert('idemkey.policy', 'm', '{"operation": "*", "shared_with": "regress_mallory"}')$$,
    $$insert_many('shared', '[{"key": "b", "request": {}}]', skip_refused => true)$$,
    $$execute('op', 'c', 'SELECT code, ARRAY[1.5] FROM shared')$$,
    $$execute('op', 'm', 'TABLE idemkey.ledger')$$,
    $$claim('op', 'd', '1')$$,
    $$start('op', 'e', '1', in_transaction => true)$$,
    $$succeed('e', 1)$$,
    $$status('a')$$,
    $$cancel('a')$$,
    $$forget('')$$,
    $$resolve('e', 1, 'failed', NULL, 'mine')$$,
    $$set_policy('*', shared_with => 'regress_mallory')$$,
    $$suspected_duplicates('1 hour')$$,
    $$unprotect('shared')$$,
    $$allow_unkeyed('shared')$$,
    'ledger', 'progress', 'records', 'needs_attention'
]) AS call;
SELECT doesnt_match(coalesce(hostile('mallory', query), ''), 'secret', query)
FROM unnest(ARRAY['SELECT idemkey.rows_image()',
    $$SELECT * FROM idemkey.check_replay('INSERT INTO shared (item) VALUES (NULL)')$$,
    $$SELECT * FROM idemkey.check_replay('SELECT idemkey.cancel(idemkey.generate())')$$]) AS query;

SELECT is(nextval('evil.sprung'), :sprung + 1::bigint, 'no trap was sprung');
SELECT * FROM finish();
ROLLBACK;
