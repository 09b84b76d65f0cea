\i test/sql/include/lint.sql

SELECT $schema$
CREATE TYPE tier AS ENUM ('free', 'paid');
CREATE TABLE team (id int PRIMARY KEY, title text);
CREATE TABLE account (
    id bigint PRIMARY KEY, name varchar(40), note text, balance int, seen timestamp,
    price numeric(10, 2), team_id int, twice int GENERATED ALWAYS AS (balance * 2) STORED,
    kind text CONSTRAINT kind_present CHECK (kind IS NOT NULL));
CREATE TABLE entry (account_id bigint, amount int);
CREATE VIEW account_id AS SELECT id FROM account;
CREATE SCHEMA archive;
CREATE TABLE archive.entry (amount int);
$schema$ AS schema \gset

-- missing-backfill
SELECT cases(:'schema', about => 'phase', cases => $cases$
missing-backfill:2 | ALTER TABLE account ADD city text;
                   | ALTER TABLE account ALTER city SET NOT NULL
missing-backfill   | ALTER TABLE account ADD city text CHECK (city IS NOT NULL AND city <> '')
missing-backfill   | ALTER TABLE account ADD city text, ADD CHECK (NOT (city IS NULL OR note IS NULL))
missing-backfill:2 | ALTER TABLE account ADD city text;
                   | ALTER TABLE account ALTER city SET DEFAULT '', ALTER city SET NOT NULL
missing-backfill:2 | ALTER TABLE entry ADD id int;
                   | ALTER TABLE entry ADD PRIMARY KEY (id)
missing-backfill:2 | ALTER TABLE account ADD city text, ADD CONSTRAINT c CHECK (city IS NOT NULL) NOT VALID;
                   | ALTER TABLE account VALIDATE CONSTRAINT c
-- The column stays empty across deploys, until a migration or a job fills it.
missing-backfill:6 | -- deploy 1: add
                   | ALTER TABLE account ADD city text;
                   | -- deploy 2: fill others
                   | -- idemkey: backfilled account.note
                   | UPDATE account SET name = city WHERE id = 1;
                   | ALTER TABLE account ALTER city SET NOT NULL
-                  | ALTER TABLE account ADD city text;
                   | -- deploy 2: require
                   | -- idemkey: backfilled account.city
                   | ALTER TABLE account ALTER city SET NOT NULL
-                  | ALTER TABLE account ADD city text;
                   | -- deploy 2: a job
                   | -- idemkey: backfilled public.account.city
                   | -- deploy 3: require
                   | ALTER TABLE account ALTER city SET NOT NULL
-                  | ALTER TABLE account ADD city text;
                   | UPDATE account SET city = '' WHERE id BETWEEN 1 AND 1000;
                   | -- deploy 2: require
                   | ALTER TABLE account ALTER city SET NOT NULL
-                  | ALTER TABLE account ADD city text;
                   | -- deploy 2: give up on the rest
                   | DELETE FROM account WHERE city IS NULL OR city = '';
                   | ALTER TABLE account ALTER city SET NOT NULL
-- Nulls pass these.
-                  | ALTER TABLE account ADD city text, ADD CHECK (city IS NOT NULL) NOT VALID
-                  | ALTER TABLE account ADD city text CHECK (city <> '')
-                  | ALTER TABLE account ADD city text CHECK (city IS NULL OR city <> '')
-                  | ALTER TABLE account ADD city text CHECK (city IS NOT NULL OR note IS NOT NULL)
-                  | ALTER TABLE account ADD city text UNIQUE
-                  | ALTER TABLE entry ADD team_id int REFERENCES team
-- These are not empty.
-                  | ALTER TABLE account ALTER note SET NOT NULL
-                  | ALTER TABLE entry ADD n int DEFAULT 0; ALTER TABLE entry ALTER n SET NOT NULL
-                  | CREATE TABLE t (a int); ALTER TABLE t ADD b int; ALTER TABLE t ALTER b SET NOT NULL
$cases$);

-- mixed-phases
SELECT cases(:'schema', about => 'mixed-phases', cases => $cases$
mixed-phases:2 | ALTER TABLE account ADD remark text; UPDATE account SET remark = note;
               | ALTER TABLE account DROP note
mixed-phases   | UPDATE account a SET name = 'x' WHERE a.note = 'y'; ALTER TABLE account DROP note
mixed-phases   | UPDATE account SET name = title FROM team WHERE team.id = team_id; DROP TABLE team
mixed-phases   | UPDATE account SET name = (SELECT title FROM team); ALTER TABLE team DROP title
mixed-phases   | INSERT INTO team SELECT id, note FROM account; ALTER TABLE account DROP note
mixed-phases   | CREATE TABLE t (LIKE entry); INSERT INTO t SELECT * FROM entry; DROP TABLE entry
mixed-phases   | CREATE TABLE t AS SELECT * FROM entry; ALTER TABLE entry DROP amount
mixed-phases   | UPDATE unheard_of SET b = a; ALTER TABLE unheard_of DROP a
mixed-phases   | ALTER TABLE entry ADD n int; UPDATE entry SET n = 0; ALTER TABLE entry ALTER n SET NOT NULL
mixed-phases   | ALTER TABLE entry ADD n int; UPDATE entry SET n = 0; ALTER TABLE entry ADD CHECK (n IS NOT NULL)
mixed-phases   | UPDATE account SET note = '' WHERE note IS NULL; ALTER TABLE account ALTER note SET NOT NULL
mixed-phases   | -- idemkey: phase contract
               | UPDATE account SET name = note; ALTER TABLE account DROP note
-- No data links these.
-              | ALTER TABLE account ADD remark text; ALTER TABLE account DROP note
-              | UPDATE account SET name = kind; ALTER TABLE account DROP note
-              | UPDATE account SET note = lower(note); ALTER TABLE account DROP note
-              | UPDATE account SET name = (SELECT max(id) FROM team); ALTER TABLE account DROP id
-              | INSERT INTO archive.entry SELECT 1; DROP TABLE entry
-              | UPDATE account SET name = ''; ALTER TABLE account ALTER note SET NOT NULL
-- Old code is not hurt.
-              | ALTER TABLE entry ADD n int; UPDATE entry SET n = 0;
               | ALTER TABLE entry ALTER n SET NOT NULL; ALTER TABLE entry ALTER n SET DEFAULT 0
-              | UPDATE account SET kind = 'a'; ALTER TABLE account ALTER kind SET NOT NULL
-              | CREATE TEMP TABLE t (a int); INSERT INTO entry SELECT a FROM t; DROP TABLE t
-              | -- idemkey: phase contract
               | CREATE TABLE entry_copy AS SELECT * FROM entry; DROP TABLE entry
-              | -- deploy 1: copy
               | UPDATE account SET name = note;
               | -- deploy 2: drop
               | ALTER TABLE account DROP note
$cases$);

-- The files of one deploy are mixed as well.
SELECT file, line, message FROM idemkey.lint_files(jsonb_build_array(
    jsonb_build_object('name', '0.sql', 'script', :'schema', 'role', 'history'),
    jsonb_build_object('name', '1.sql', 'script', 'UPDATE account SET name = note', 'deploy', 1),
    jsonb_build_object('name', '2.sql', 'script', 'ALTER TABLE account DROP note', 'deploy', 1)))
WHERE rule = 'mixed-phases';

-- phase-mismatch: where each statement may stand
SELECT statement, string_agg(declared, ' ' ORDER BY n) FILTER (WHERE NOT EXISTS (
    SELECT FROM findings(:'schema', format(E'-- idemkey: phase %s\n%s', declared, statement), NULL, '{}')
    WHERE rule = 'phase-mismatch'))
FROM unnest(ARRAY[
    'ALTER TABLE account ADD city text',
    'CREATE TABLE t (a int)',
    'ALTER TYPE tier ADD VALUE ''team''',
    'UPDATE account SET note = name WHERE id = 1',
    'ALTER TABLE account DROP note',
    'DROP VIEW account_id',
    'ALTER TABLE entry RENAME TO posting',
    'ALTER TABLE entry ALTER amount TYPE text',
    'ALTER TABLE account ALTER note SET NOT NULL',
    'TRUNCATE entry',
    'ALTER TABLE account ALTER kind SET NOT NULL',
    'ALTER TABLE account ALTER name TYPE text',
    'ALTER TABLE account DROP CONSTRAINT kind_present',
    'CREATE INDEX ON account (name)',
    'INSERT INTO team VALUES (1)',
    'DROP VIEW account_id; CREATE VIEW account_id AS SELECT 1 AS id',
    'CREATE TABLE t (a int); UPDATE t SET a = 1; DROP TABLE t',
    'CREATE TABLE t AS SELECT * FROM entry']) WITH ORDINALITY AS s (statement, m),
    unnest(ARRAY['expand', 'migrate', 'contract']) WITH ORDINALITY AS p (declared, n)
GROUP BY m, statement ORDER BY m;

-- no-recovery-path
SELECT cases(:'schema', about => 'phase', cases => $cases$
no-recovery-path | -- idemkey: phase contract
                 | ALTER TABLE account DROP note
no-recovery-path | -- idemkey: phase contract
                 | DROP TABLE IF EXISTS entry
no-recovery-path | -- idemkey: phase contract
                 | DROP SCHEMA archive CASCADE
no-recovery-path | ALTER TABLE account DROP note, ADD note text
no-recovery-path | DROP TABLE IF EXISTS entry; CREATE TABLE entry (amount int)
no-recovery-path | DROP TABLE unheard_of; CREATE TABLE unheard_of (a int)
no-recovery-path | TRUNCATE entry
no-recovery-path | DELETE FROM entry
no-recovery-path | ALTER TABLE account ALTER seen TYPE date
no-recovery-path | ALTER TABLE account ALTER price TYPE numeric(10, 1)
no-recovery-path | ALTER TABLE account ALTER price TYPE int
-                | -- idemkey: phase contract
                 | -- idemkey: recovery restore note from the nightly backup
                 | ALTER TABLE account DROP note
-                | -- +goose Up
                 | -- idemkey: phase contract
                 | ALTER TABLE account DROP note;
                 | -- +goose Down
                 | ALTER TABLE account ADD note text;
-- drop-column tells this.
-                | ALTER TABLE account DROP note
-- No data is lost.
-                | -- idemkey: phase contract
                 | DROP VIEW account_id; ALTER TABLE account DROP twice
-                | DROP TABLE IF EXISTS unheard_of; CREATE TABLE unheard_of (a int)
-                | CREATE TABLE t (a int); TRUNCATE t; DROP TABLE t
-                | DELETE FROM account WHERE id = 1
-                | ALTER TABLE account ALTER price TYPE numeric(12, 3)
$cases$);

-- unbatched-backfill
SELECT cases(:'schema', about => 'phase', cases => $cases$
unbatched-backfill | UPDATE account SET note = name
unbatched-backfill | UPDATE account SET note = name WHERE note IS NULL OR note = '' -- why
unbatched-backfill | UPDATE account AS a SET note = title FROM team WHERE team.id = a.team_id RETURNING a.id
unbatched-backfill | UPDATE account SET note = $$x$$
unbatched-backfill | UPDATE account SET balance = balance * 100
unbatched-backfill | UPDATE entry SET amount = 0
unbatched-backfill | WITH done AS (UPDATE account SET note = name RETURNING id) SELECT count(*) FROM done
unbatched-backfill | DO $$ BEGIN FOR i IN 1..3 LOOP UPDATE account SET balance = i; END LOOP; END $$
-                  | UPDATE account SET note = name WHERE id = 1
-                  | UPDATE account SET note = name WHERE id BETWEEN 1 AND 1000
-                  | UPDATE account SET note = name WHERE id >= 1 AND id < 1000
-                  | UPDATE account SET note = name WHERE id IN (SELECT id FROM account WHERE note IS NULL LIMIT 1000)
unbatched-backfill | UPDATE account SET note = name WHERE id IN (SELECT id FROM account LIMIT ALL)
-                  | WITH b AS (SELECT id FROM account LIMIT 1000) UPDATE account SET note = name FROM b WHERE b.id = account.id
-                  | -- idemkey: no-transaction
                   | DO $$ BEGIN FOR i IN 0..99 LOOP UPDATE account SET note = name WHERE id % 100 = i; COMMIT; END LOOP; END $$
-                  | CREATE TABLE t AS SELECT * FROM entry; UPDATE t SET amount = 0
$cases$);

-- Messages and fixes
SELECT lint(:'schema', $$
ALTER TABLE account ADD city text, ADD remark text;
ALTER TABLE account ALTER city SET NOT NULL;
UPDATE account AS a SET remark = note WHERE remark IS NULL OR remark = '';
ALTER TABLE account DROP note;
TRUNCATE entry;
$$, about => 'phase', show => 'message fix phase');
SELECT lint(:'schema', $$
-- idemkey: phase contract
ALTER TABLE account ADD city text;
DROP TABLE entry;
$$, about => 'phase', show => 'message fix phase');
