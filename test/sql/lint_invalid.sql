-- The hazard "invalid".
\i test/sql/include/lint.sql
SELECT $$
CREATE TYPE tier AS ENUM ('free', 'paid');
CREATE TYPE side AS ENUM ('solo', 'team');
CREATE TABLE account (id int PRIMARY KEY, plan tier, note text, plans tier[], side side);
CREATE INDEX account_note ON account (note);
CREATE TABLE price (plan tier) PARTITION BY LIST (plan);
$$ AS schema \gset

-- syntax-error
SELECT lint(:'schema', E'SELECT 1;\nALTER TABLE account ADD;\nVACUUM;', show => 'col message');
SELECT cases(:'schema', about => 'invalid', cases => $cases$
syntax-error:1 syntax-error:2 | oops;
                              | SELECT 'open
syntax-error:2 | DO $$ BEGIN
               | DELEET FROM account; END $$
syntax-error   | CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELEC 1'
-              | CREATE FUNCTION f() RETURNS int LANGUAGE plperl AS 'return 1'
-              | SELECT no_such_column FROM no_such_table;;
$cases$);

-- It cannot be silenced.
SELECT lint(:'schema', 'oops', options => '{"exclude": ["syntax-error", "invalid"]}');
SELECT lint(:'schema', 'oops', options => '{"files": {"*": {"ignore": ["syntax-error"]}}}');
SELECT lint(:'schema', E'-- idemkey: ignore syntax-error, drop-table\noops', show => 'message');

-- not-analysed, for commands that the model does not know
SELECT lint(:'schema', 'CREATE PUBLICATION p FOR TABLE account', show => 'message');
SELECT cases(:'schema', about => 'invalid', cases => $cases$
not-analysed | CREATE EVENT TRIGGER e ON ddl_command_end EXECUTE FUNCTION f()
not-analysed | ALTER EXTENSION postgis UPDATE
not-analysed | ALTER TYPE address DROP ATTRIBUTE street
not-analysed | ALTER TABLE ALL IN TABLESPACE a SET TABLESPACE b
not-analysed | REASSIGN OWNED BY a TO b
not-analysed | EXECUTE prepared
-            | GRANT SELECT ON account TO PUBLIC
-            | COMMENT ON TABLE account IS 'text'
-            | EXPLAIN DELETE FROM account
$cases$);

-- concurrently-in-transaction
SELECT lint(:'schema', E'-- +goose Up\nCREATE INDEX CONCURRENTLY "By Plan" ON account (plan);', show => 'message fix');
SELECT lint(:'schema', 'SELECT 1; VACUUM account', '1_a.up.sql', show => 'message fix');
SELECT lint(:'schema', 'CREATE TABLE t (a int); CREATE INDEX CONCURRENTLY i ON t (a)', show => 'message fix');
SELECT lint(:'schema', E'-- idemkey: no-transaction\nBEGIN; DROP INDEX CONCURRENTLY account_note; COMMIT', show => 'message');
SELECT lint(:'schema', E'-- idemkey: no-transaction\nDO $$ BEGIN REINDEX TABLE CONCURRENTLY account; END $$', show => 'message');
SELECT cases(:'schema', about => 'invalid', cases => $cases$
concurrently-in-transaction | CREATE INDEX CONCURRENTLY ON account (plan)
concurrently-in-transaction | CREATE UNIQUE INDEX CONCURRENTLY IF NOT EXISTS i ON account (plan)
concurrently-in-transaction | VACUUM FULL account
concurrently-in-transaction | CREATE DATABASE other
concurrently-in-transaction | DO $$ BEGIN EXECUTE 'VACUUM'; END $$
-                           | ANALYZE account
-                           | REFRESH MATERIALIZED VIEW CONCURRENTLY totals
-                           | BEGIN; SELECT 1; COMMIT; CREATE INDEX CONCURRENTLY i ON account (plan)
-                           | -- idemkey: no-transaction
                            | CREATE INDEX CONCURRENTLY i ON account (plan)
-                           | -- +goose NO TRANSACTION
                            | -- +goose Up
                            | VACUUM;
$cases$);
-- golang-migrate sends a file as one query, which is no block if it is one statement.
SELECT lint(:'schema', 'CREATE INDEX CONCURRENTLY i ON account (plan);', '1_a.up.sql');

-- enum-value-too-early
SELECT lint(:'schema', $$
ALTER TYPE tier ADD VALUE 'it''s';
UPDATE account SET plan = 'it''s' WHERE id = 1;
UPDATE unheard_of SET kind = 'it''s' WHERE id = 1;
$$, show => 'message fix');

-- Each of these is also run, to see whether the server agrees.
CREATE FUNCTION pg_temp.verdicts(schema text, statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    migration text := E'ALTER TYPE tier ADD VALUE ''team'';\n' || statement;
    told boolean := EXISTS (SELECT FROM lint_test.findings(schema, migration, NULL, '{}')
        WHERE rule = 'enum-value-too-early');
BEGIN
    EXECUTE migration;
    RAISE 'undo';
EXCEPTION
    WHEN unsafe_new_enum_value_usage THEN RETURN CASE WHEN told THEN 'fails' ELSE '!!! MISSED' END;
    WHEN raise_exception THEN RETURN CASE WHEN told THEN '!!! FALSE ALARM' ELSE 'works' END;
END $$;
CREATE SCHEMA early;
SET search_path = early, lint_test;
:schema
SELECT pg_temp.verdicts(:'schema', statement), statement FROM string_to_table(trim(E'\n' FROM $list$
SELECT 'team'::tier
SELECT '{free, team}'::tier[]
SELECT CAST(ARRAY['team'] AS tier[])
SELECT FROM account a WHERE 'team' = a.plan
SELECT CASE plan WHEN 'team' THEN 1 END FROM account
SELECT coalesce(plan, 'team') FROM account
DELETE FROM account WHERE plan IN ('free', 'team')
DELETE FROM account WHERE plan = ANY ('{team}')
UPDATE account SET plan = CASE WHEN id = 1 THEN 'team' ELSE plan END
UPDATE account SET (note, plan) = ('', 'team')
UPDATE account SET plans = array_append(plans, 'team')
INSERT INTO account VALUES (1, 'free'), (2, 'team')
INSERT INTO account (plan, id) SELECT 'team', 1
INSERT INTO account (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET plan = 'team'
WITH u AS (UPDATE account SET plan = 'team' RETURNING id) SELECT FROM u
ALTER TABLE account ALTER plan SET DEFAULT 'team'
ALTER TABLE account ADD next tier NOT NULL DEFAULT 'team'
ALTER TABLE account ADD CHECK (plan <> 'team')
ALTER TABLE account ALTER note TYPE tier USING 'team'
CREATE TABLE t (plan tier CHECK (plan <> 'team'))
CREATE TABLE t PARTITION OF price FOR VALUES IN ('team')
CREATE INDEX ON account (id) WHERE plan = 'team'
CREATE VIEW v AS SELECT FROM account WHERE plan = 'team'
CREATE POLICY p ON account USING (plan = 'team')
CREATE DOMAIN d AS tier DEFAULT 'team'
DO $$ BEGIN UPDATE account SET plan = 'team'; END $$
CREATE FUNCTION f() RETURNS void LANGUAGE sql AS $$ UPDATE account SET plan = 'team' $$
CREATE FUNCTION f() RETURNS tier RETURN 'team'::tier
ALTER TYPE tier RENAME VALUE 'team' TO 'crew'; SELECT 'crew'::tier
CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql AS $$ BEGIN UPDATE account SET plan = 'team'; END $$
UPDATE account SET note = 'team', plan = 'paid' WHERE note <> 'team'
UPDATE account SET side = 'team'
INSERT INTO account VALUES (1, 'free', 'team')
SELECT 'team', 'team'::side FROM account WHERE plan::text = 'team'
SELECT FROM pg_enum WHERE enumlabel = 'team'
ALTER TYPE tier ADD VALUE 'crew' AFTER 'team'
ALTER TYPE tier ADD VALUE IF NOT EXISTS 'paid'; SELECT 'paid'::tier
COMMENT ON TYPE tier IS 'team'
$list$), E'\n') AS statement;
SET client_min_messages = warning;
DROP SCHEMA early CASCADE;
SET search_path = public, lint_test;

SELECT cases(:'schema', about => 'enum-value-too-early', cases => $cases$
-- This fails before PostgreSQL 17.
enum-value-too-early | CREATE TYPE e AS ENUM ('a'); ALTER TYPE e ADD VALUE 'b'; SELECT 'b'::e
-                    | CREATE TYPE e AS ENUM ('a'); SELECT 'a'::e
enum-value-too-early | ALTER TYPE unheard_of ADD VALUE IF NOT EXISTS 'b'; SELECT 'b'::unheard_of
enum-value-too-early | ALTER TYPE tier ADD VALUE 'x'; ALTER TYPE side ADD VALUE 'x'; SELECT 'x'::tier
-                    | SELECT 'team'::tier; ALTER TYPE tier ADD VALUE 'team'
-                    | ALTER TYPE tier ADD VALUE 'team'; COMMIT; SELECT 'team'::tier
-                    | ALTER TYPE tier ADD VALUE 'team'; COMMIT AND CHAIN; SELECT 'team'::tier
-                    | ALTER TYPE tier ADD VALUE 'team';
                     | -- deploy 2:
                     | SELECT 'team'::tier
$cases$);
SELECT cases(:'schema', about => 'invalid', options => '{"transaction": "off"}', cases => $cases$
-                    | ALTER TYPE tier ADD VALUE 'team'; SELECT 'team'::tier
-                    | DO $$ BEGIN ALTER TYPE tier ADD VALUE 'team'; END $$; SELECT 'team'::tier
-                    | DO $$ BEGIN ALTER TYPE tier ADD VALUE 'team'; COMMIT; PERFORM 'team'::tier; END $$
enum-value-too-early | DO $$ BEGIN ALTER TYPE tier ADD VALUE 'team'; PERFORM 'team'::tier; END $$
enum-value-too-early | BEGIN; ALTER TYPE tier ADD VALUE 'team'; SELECT 'team'::tier; COMMIT
$cases$);

-- transaction-control, under a runner that wraps the file
SELECT lint(:'schema', E'-- +goose Up\nSELECT 1;\nCOMMIT;\nSELECT 2;', show => 'message fix');
SELECT lint(:'schema', E'-- migrate:up\nBEGIN;\nSELECT 1;\nCOMMIT;\n-- migrate:down', show => 'message');
SELECT lint(:'schema', E'-- migrate:up\nSELECT 1;\nROLLBACK;\n-- migrate:down', show => 'message');
SELECT lint(:'schema', E'-- migrate:up\nDO $$ BEGIN COMMIT; END $$;\n-- migrate:down', show => 'message');
SELECT cases(:'schema', about => 'invalid', name => '1_a/up.sql', cases => $cases$
transaction-control:1 | BEGIN; SELECT 1; END;
                      | BEGIN; SELECT 2; END;
-- diesel sends one query, which is a block again after the COMMIT.
transaction-control concurrently-in-transaction | COMMIT; CREATE INDEX CONCURRENTLY i ON account (plan); BEGIN
transaction-control   | SELECT 1; COMMIT AND CHAIN; SELECT 2
transaction-control   | BEGIN; SELECT 1; ROLLBACK
transaction-control   | SELECT 1; PREPARE TRANSACTION 'x'
-                     | BEGIN; SELECT 1; SELECT 2; COMMIT
-                     | BEGIN; SELECT 1; COMMIT; RESET lock_timeout
-                     | BEGIN; SELECT 1
-                     | SAVEPOINT s; SELECT 1; ROLLBACK TO s; SELECT 2
-                     | CREATE PROCEDURE p() LANGUAGE plpgsql AS $$ BEGIN COMMIT; END $$; SELECT 1
$cases$);

-- and in a file that runs its own transactions
SELECT lint(:'schema', E'-- idemkey: no-transaction\nBEGIN;\nSELECT 1;', show => 'message fix');
SELECT cases(:'schema', about => 'invalid', options => '{"transaction": "off"}', cases => $cases$
-                     | BEGIN; SELECT 1; COMMIT; BEGIN; SELECT 2; ROLLBACK
-                     | DO $$ BEGIN LOOP COMMIT; END LOOP; END $$
transaction-control:2 | BEGIN; SELECT 1; COMMIT;
                      | START TRANSACTION; SELECT 2
transaction-control   | BEGIN; SELECT 1; COMMIT AND CHAIN; SELECT 2
transaction-control   | BEGIN; DO $$ BEGIN ROLLBACK; END $$; COMMIT
transaction-control   | DO $$ BEGIN COMMIT; EXCEPTION WHEN OTHERS THEN NULL; END $$
$cases$);

-- Liquibase commits after each changeset.
SELECT lint(:'schema', $$
--liquibase formatted sql
--changeset a:1
ALTER TYPE tier ADD VALUE 'team';
--changeset a:2 runInTransaction:false
VACUUM;
--changeset a:3
SELECT 'team'::tier;
VACUUM;
$$, about => 'invalid');

-- edited-migration
SELECT line || ' ' || rule, message, fix
FROM idemkey.lint_files('[{"script": "SELECT 1", "role": "history", "edited": true}]');
SELECT count(*) FROM idemkey.lint_files('[
    {"script": "-- idemkey: ignore-file edited-migration", "role": "history", "edited": true},
    {"script": "-- idemkey: ignore-file edited-migration"},
    {"script": "", "name": "a.sql", "edited": true}]',
    '{"files": {"a.sql": {"ignore": ["edited-migration"]}}}');

-- long-identifier
SELECT lint(:'schema', format('CREATE TABLE %s (a int)', repeat('é', 32)), show => 'message fix');
SELECT lint(:'schema', format('CREATE TABLE %s (a text DEFAULT %L)', repeat('a', 63), repeat('a', 99)));

-- not-analysed
SELECT lint(:'schema', $x$DO $$ BEGIN EXECUTE format('DROP TABLE %I', current_user); END $$$x$, show => 'message fix');
SELECT cases(:'schema', about => 'invalid', cases => $cases$
not-analysed | DO LANGUAGE plperl 'spi_exec_query("DROP TABLE account")'
-            | DO $$ BEGIN EXECUTE 'SELECT 1'; END $$
-            | CREATE FUNCTION f(q text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE q; END $$
$cases$);

-- unused-ignore
SELECT lint(:'schema', E'-- idemkey: ignore drop-table, drop-tabel\nSELECT 1', show => 'message fix');
SELECT cases(:'schema', about => 'invalid', cases => $cases$
unused-ignore   | -- idemkey: ignore-file drop-table
unused-ignore:2 | DROP TABLE account;
                | -- idemkey: ignore drop-table
unused-ignore   | DROP TABLE account; -- idemkey: ignore drop-table, drop-column
-               | DROP TABLE account; -- idemkey: ignore drop-table
-               | DROP TABLE account; -- idemkey: ignore-file drop-table
-               | SELECT 1; -- idemkey: ignore drop-table, unused-ignore
-               | -- idemkey: ignore-file unused-ignore
                | SELECT 1; -- idemkey: ignore drop-table
-- This rule fired, though another hides it.
-               | DROP INDEX account_note; -- idemkey: ignore lock-timeout
$cases$);
SELECT lint(:'schema', 'SELECT 1; -- idemkey: ignore drop-table', options => '{"exclude": "drop-table"}');
SELECT lint(:'schema', 'SELECT 1; -- idemkey: ignore drop-tabel', options => '{"exclude": "unused-ignore"}');
