-- Each runner's names, markers and transaction
\i test/sql/include/lint.sql

CREATE FUNCTION pg_temp.read(name text, script text, options jsonb DEFAULT '{}') RETURNS text
LANGUAGE sql AS $$
    SELECT coalesce(string_agg(line || ' ' || rule, ', '), 'nothing')
    FROM idemkey.lint(script, name, options)
    WHERE rule IN ('drop-table', 'no-recovery-path', 'work-under-lock')
        OR hazard = 'invalid' AND rule <> 'will-not-run'
$$;

-- Whether a file is in a block, and whether the runner has begun that block
SELECT format('%-34s %-30s', name, header),
    pg_temp.read(name, header || E'\nVACUUM;') <> 'nothing' AS alone,
    pg_temp.read(name, header || E'\nSELECT 1; VACUUM;') <> 'nothing' AS second,
    pg_temp.read(name, header || E'\nBEGIN; SELECT 1; COMMIT; SELECT 2;') <> 'nothing' AS own_commit
FROM (VALUES
    (NULL, ''),
    ('db/001_a.sql', ''),
    ('db/001_a.up.sql', ''),
    ('db/20240101000000_a/migration.sql', ''),
    ('db/2024-01-01-000000_a/up.sql', ''),
    ('db/V1_2__a.sql', ''),
    ('db/R__a.sql', ''),
    ('db/V1__a.sql', '-- PostgreSQL database dump'),
    ('dump.sql', '-- PostgreSQL database dump'),
    ('1_a.sql', '-- +goose Up'),
    ('1_a.sql', '-- +goose no transaction'),
    ('1_a.sql', '-- migrate:up'),
    ('1_a.sql', '--migrate:up transaction:false'),
    ('1_a.sql', '-- +migrate Up'),
    ('1_a.sql', '-- +migrate Up notransaction'),
    ('1_a.sql', '-- Add migration script here'),
    ('1_a.up.sql', '-- no-transaction'),
    ('1_a.sql', ' -- no-transaction'),
    ('0000_a.sql', '--> statement-breakpoint'),
    ('a.sql', '--liquibase formatted sql'),
    ('1_a.sql', '-- atlas:nolint'),
    ('1_a.sql', E'-- atlas:txmode none\n'),
    ('1_a.sql', '-- atlas:txmode none'),
    ('1_a.sql', '---- tern: disable-tx ----'),
    ('1_a.sql', '-- Up Migration'),
    ('supabase/migrations/1_a.sql', ''),
    ('1_a.sql', '-- idemkey: no-transaction')
) AS files (name, header);

-- The option beats a marker
SELECT pg_temp.read(NULL, E'-- +goose NO TRANSACTION\n-- +goose Up\nVACUUM;', '{"transaction": "on"}');
SELECT pg_temp.read(NULL, E'-- +goose Up\nVACUUM;', '{"transaction": "off"}');

-- Flyway does not detect every such command
SELECT command, pg_temp.read('V1__a.sql', command) FROM unnest(ARRAY[
    'create unique index /* a */ concurrently i ON t (a)', 'DROP INDEX CONCURRENTLY i',
    'REINDEX INDEX CONCURRENTLY i']) AS command;

-- Nothing in a down section is read, and its options are its own
SELECT up, pg_temp.read('1_a.sql', concat_ws(E'\r\n', E'\uFEFF' || up, 'DROP TABLE a;', 'VACUUM;', down,
    '-- idemkey: no-transaction', 'DROP TABLE b; nonsense ''', ''))
FROM (VALUES ('-- +goose Up', '-- +goose Down'), ('-- migrate:up', '-- migrate:down transaction:false'),
    ('-- +migrate Up', '-- +migrate Down notransaction')) AS markers (up, down);

-- An open quote does not reach into it
SELECT pg_temp.read(NULL, $f$-- +goose Up
SELECT 'a;
-- +goose Down
SELECT 'b; DROP TABLE no; --';$f$);

-- It is a recovery path if there is something in it
SELECT down, pg_temp.read(NULL, E'-- migrate:up\n-- idemkey: phase contract\nDROP TABLE a;\n-- migrate:down\n' || down)
FROM unnest(ARRAY['', '-- too hard', 'CREATE TABLE a ();', '-- idemkey: recovery the backup']) AS down;

-- So is a down file, of the same folder and version.  One that pairs with no
-- name goes to the file before it.
SELECT up, down, count(rule) = 0
FROM (VALUES ('a/1_x.up.sql', 'a/1_x.down.sql'), ('a/1_x.up.sql', 'a/10_x.down.sql'),
    ('V1_2__x.sql', 'U1.02__y.sql'), ('V1.2__x.sql', 'U1.20__x.sql'),
    ('2024-01-01_x/up.sql', '2024-01-01_x/down.sql'), ('2024-01-01_x/up.sql', '2024-01-01_y/down.sql'),
    ('1_x/migration.sql', '1_x/down.sql'), ('01_x.sql', '01_x_down.sql')) AS names (up, down)
LEFT JOIN idemkey.lint_files(jsonb_build_array(
    jsonb_build_object('name', up, 'script', E'-- idemkey: phase contract\nDROP TABLE a;'),
    jsonb_build_object('name', 'other.sql', 'script', ''),
    jsonb_build_object('name', down, 'script', 'CREATE TABLE a ();', 'role', 'down'))) ON rule = 'no-recovery-path'
GROUP BY up, down ORDER BY up, down;

-- Markers end statements
SELECT pg_temp.read(NULL, replace($f$-- +goose Up
-- idemkey: ignore drop-table
-- +goose StatementBegin
DROP TABLE a
-- +goose StatementEnd
-- +goose StatementBegin
DROP TABLE b; DROP TABLE c
-- +goose StatementEnd
DROP TABLE d;$f$, 'goose', runner))
FROM unnest(ARRAY['goose', 'migrate']) AS runner;
SELECT pg_temp.read('0001_a.sql', $f$DROP TABLE a;--> statement-breakpoint
DROP TABLE b
--> statement-breakpoint
DROP TABLE c$f$);

-- Prose that looks like a marker is none
SELECT pg_temp.read('1_a.sql', $f$-- rollback is by hand
-- changeset of May: see below
-- migrate:downtime is expected
DROP TABLE a; -- +goose Down
DROP TABLE b;$f$);

-- Each changeset of Liquibase has its own transaction
SELECT pg_temp.read('changelog.sql', $f$--liquibase formatted sql
--changeset ann:1
ALTER TABLE t ADD c int
--rollback DROP TABLE no;
--changeset ann:2
UPDATE t SET c = 1;
--changeset ann:3 runInTransaction:false
CREATE INDEX CONCURRENTLY i ON t (c);
--changeset ann:4
CREATE INDEX CONCURRENTLY j ON t (c);
--changeset ann:5 dbms:oracle,mssql
not for PostgreSQL;
--changeset ann:6 dbms:!oracle endDelimiter:/
SELECT 4 /
2
/
DROP TABLE a
/
--changeset ann:7
ALTER TABLE t ADD d int;
UPDATE t SET d = 1;$f$);
SELECT replace(undo, E'\n', ' '), pg_temp.read(NULL,
    E'--liquibase formatted sql\n--changeset ann:1\n-- idemkey: phase contract\nDROP TABLE a;\n' || undo)
FROM unnest(ARRAY['--rollback CREATE TABLE a ();', E'/* liquibase rollback\nCREATE TABLE a ();\n*/',
    '--rollback empty', '--rollback not required']) AS undo;

-- As has each up section of dbmate
SELECT pg_temp.read('1_a.sql', $f$-- migrate:up
ALTER TABLE t ADD c int;
-- migrate:down
DROP TABLE no;
-- migrate:up transaction:false
CREATE INDEX CONCURRENTLY i ON t (c);
DROP TABLE a;
-- migrate:down$f$);

-- Markers that end what the runner runs
SELECT marker, pg_temp.read('1_a.sql', E'-- Up Migration\nSELECT 1;\n' || marker || E'\nDROP TABLE a;')
FROM unnest(ARRAY['-- Down Migration', '---- create above / drop below ----']) AS marker;
SELECT pg_temp.read('1_a.sql', E'-- migrate:up\nSELECT 1;\n  -- migrate:down\nDROP TABLE a;');
SELECT pg_temp.read('a.sql', $f$--liquibase formatted sql
--changeset ann:1
--ignoreLines:start
not SQL;
--ignoreLines:end
--ignoreLines:1
nor this;
DROP TABLE a;$f$);

-- Whether the files of a deploy share a transaction
SELECT runner, coalesce(string_agg(rule || ': ' || fix, ' ') FILTER (WHERE severity <> 'low'), 'nothing')
FROM unnest(ARRAY['Drizzle', 'node-pg-migrate', 'dbmate']) AS runner
    LEFT JOIN idemkey.lint_files($$[
        {"name": "0.sql", "role": "history", "script": "CREATE TYPE e AS ENUM (); CREATE TABLE t (c e)"},
        {"name": "1.sql", "deploy": 1, "script": "ALTER TYPE e ADD VALUE 'x'"},
        {"name": "2.sql", "deploy": 1, "script": "ALTER TABLE t ALTER c SET DEFAULT 'x'"}]$$,
        jsonb_build_object('runner', runner, 'exclude', 'will-not-run')) ON true
GROUP BY runner ORDER BY runner;

-- A new file below a deployed version, under runners that mind and one that does not
SELECT runner, line, rule, message
FROM unnest(ARRAY['golang-migrate', 'Flyway', 'dbmate']) AS runner,
    idemkey.lint_files($$[
        {"name": "a/3_c.sql", "role": "history", "script": ""},
        {"name": "a/2_b.sql", "script": ""},
        {"name": "b/2_b.sql", "script": ""},
        {"name": "a/4_d.sql", "script": ""}]$$, jsonb_build_object('runner', runner))
WHERE rule = 'out-of-order';
SELECT line || ' ' || rule FROM idemkey.lint_files('[
    {"name": "V3__c.sql", "role": "history", "script": ""}, {"name": "V2__b.sql", "script": ""}]');

-- A migration in code
SELECT lint('', 'package migrations', '002_fill.go', show => 'message');

-- A fix has the runner's own markers, and as many files as the runner needs.
SELECT E'\n' || runner || E'\n' || lint
FROM unnest(ARRAY['goose', 'dbmate', 'sqlx', 'diesel', 'golang-migrate', 'Flyway', 'Liquibase',
        'sql-migrate', 'Atlas', 'tern', 'Supabase', 'Prisma', 'Prisma-7.4', 'Drizzle', 'Sqitch']) AS runner,
    LATERAL (SELECT string_agg(lint, E'\n') FROM lint('CREATE TABLE t (a int)', 'CREATE INDEX i ON t (a)',
        options => jsonb_build_object('runner', runner, 'exclude', 'will-not-run'), show => 'fix')) AS shown (lint);
SELECT lint('CREATE TABLE t (id int PRIMARY KEY, a int)', E'-- +goose Up\nUPDATE t SET a = 1;', show => 'fix');
SELECT lint('CREATE TABLE t (a int); CREATE INDEX i ON t (a)',
    E'-- migrate:up transaction:false\nDROP INDEX CONCURRENTLY i;\nCREATE INDEX CONCURRENTLY i ON t (a);\n-- migrate:down',
    show => 'message fix');

-- Text that the runner refuses, and a setting that breaks its bookkeeping
SELECT lint('', E'-- +goose Up\nSELECT 1', show => 'message');
SELECT lint('', E'-- +goose Up\nSET search_path = app;', show => 'message fix');
