\i test/sql/include/lint.sql

SELECT $schema$
CREATE SCHEMA archive;
CREATE TYPE tier AS ENUM ('free', 'paid', 'trial');
CREATE DOMAIN label AS text;
CREATE DOMAIN code AS text NOT NULL;
CREATE DOMAIN country AS text NOT NULL DEFAULT 'NO';
CREATE SEQUENCE ticket;
CREATE SEQUENCE entry_number;
CREATE TABLE account (
    id bigint PRIMARY KEY, name varchar(40), note text, remark text, balance int,
    price numeric(10, 2), seen timestamp(3), initials char(2), tags varchar(10)[],
    email text NOT NULL, state text NOT NULL DEFAULT 'new', mood text DEFAULT 'fine',
    plan tier NOT NULL DEFAULT 'free', CONSTRAINT named CHECK (name <> ''));
CREATE INDEX account_email ON account (email);
CREATE POLICY mine ON account USING (true);
CREATE TABLE entry (number bigint DEFAULT nextval('entry_number'), amount int);
CREATE TABLE "Order Line" ("Unit Price" int, "select" text);
CREATE VIEW account_id AS SELECT id FROM account;
CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM account;
CREATE FUNCTION fee(int) RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE FUNCTION fee(text) RETURNS int LANGUAGE sql AS 'SELECT 2';
CREATE PROCEDURE tidy() LANGUAGE sql AS 'SELECT 1';
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE FUNCTION unused() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER touch BEFORE UPDATE ON entry FOR EACH ROW EXECUTE FUNCTION touch();
$schema$ AS schema \gset

-- Drops
SELECT cases(:'schema', about => 'compatibility', cases => $cases$
drop-column   | ALTER TABLE account DROP note
drop-column   | ALTER TABLE account DROP COLUMN IF EXISTS unheard_of
drop-column   | ALTER TABLE "Order Line" DROP "select"
drop-column:2 | DO $$ BEGIN
              | IF random() > 0.5 THEN ALTER TABLE account DROP note; END IF; END $$
drop-column:2 | -- idemkey: phase expand
              | ALTER TABLE account DROP note
drop-table    | DROP TABLE entry
drop-table    | DROP TABLE IF EXISTS unheard_of
drop-object   | DROP VIEW account_id
drop-object   | DROP MATERIALIZED VIEW total
drop-object   | DROP FUNCTION fee(int)
drop-object   | DROP FUNCTION IF EXISTS unheard_of
drop-object   | DROP PROCEDURE tidy
drop-object   | DROP DOMAIN label
drop-object   | DROP SEQUENCE ticket
drop-object   | DROP SCHEMA archive
drop-object   | DROP EXTENSION hstore
-             | -- idemkey: phase contract
              | ALTER TABLE account DROP note; DROP TABLE entry; DROP VIEW account_id
-- Each is told once, under the name that old code knows.
drop-table:2  | ALTER TABLE entry DROP amount;
              | DROP TABLE entry
drop-table:2  | ALTER TABLE entry RENAME TO entry_old;
              | DROP TABLE entry_old
-- Nothing reads what is new.
-             | ALTER TABLE account ADD city text; ALTER TABLE account DROP city
-             | CREATE TABLE t (a int, b int); ALTER TABLE t DROP a; DROP TABLE t
-             | DROP TABLE IF EXISTS t; CREATE TABLE t (a int); DROP TABLE t
drop-column:4 | -- deploy 1: add
              | ALTER TABLE account ADD city text;
              | -- deploy 2: drop
              | ALTER TABLE account DROP city
-- The name is there again.
-             | DROP VIEW account_id; CREATE VIEW account_id AS SELECT id, name FROM account
-             | DROP VIEW account_id; CREATE MATERIALIZED VIEW account_id AS SELECT id FROM account
-             | ALTER TABLE account DROP note, ADD note text
-             | DROP TABLE entry; CREATE TABLE entry (number bigint, amount int)
-             | DROP FUNCTION fee(int); CREATE FUNCTION fee(bigint) RETURNS int RETURN 1
-             | DROP FUNCTION fee(int); CREATE FUNCTION fee(int, int = 0) RETURNS int RETURN 1
drop-object   | DROP FUNCTION fee(int); CREATE FUNCTION fee(int, int) RETURNS int RETURN 1
drop-object   | DROP VIEW account_id; CREATE VIEW archive.account_id AS SELECT 1
-- Only the schema uses these.
-             | DROP INDEX account_email; ALTER TABLE account DROP CONSTRAINT named
-             | DROP POLICY mine ON account
-             | DROP TRIGGER touch ON entry; DROP FUNCTION touch()
-             | DROP FUNCTION unused()
-             | ALTER TABLE entry ALTER number DROP DEFAULT; DROP SEQUENCE entry_number
$cases$);

-- Renames
SELECT cases(:'schema', about => 'compatibility', cases => $cases$
rename-column | ALTER TABLE account RENAME note TO memo
rename-column | ALTER TABLE "Order Line" RENAME "Unit Price" TO "a$$b"
rename-column | ALTER TABLE unheard_of RENAME a TO b
rename-column | ALTER VIEW account_id RENAME id TO number
rename-column | -- idemkey: phase contract
              | ALTER TABLE account RENAME note TO memo
rename-table  | ALTER TABLE entry RENAME TO posting
rename-table  | ALTER TABLE entry SET SCHEMA archive
rename-table  | ALTER TABLE entry RENAME TO posting; ALTER TABLE posting SET SCHEMA archive
rename-object | ALTER VIEW account_id RENAME TO ids
rename-object | ALTER MATERIALIZED VIEW total RENAME TO sums
rename-object | ALTER FUNCTION fee(int) RENAME TO charge
rename-object | ALTER FUNCTION fee(int) SET SCHEMA archive
rename-object | ALTER TYPE tier RENAME TO level
rename-object | ALTER TYPE tier RENAME VALUE 'paid' TO 'it''s paid'
rename-object | ALTER SEQUENCE ticket RENAME TO token
rename-object | ALTER SCHEMA archive RENAME TO attic
-             | ALTER TABLE account ADD city text; ALTER TABLE account RENAME city TO town
-             | ALTER TYPE tier ADD VALUE 'taem'; ALTER TYPE tier RENAME VALUE 'taem' TO 'team'
-             | ALTER TABLE account RENAME note TO memo; ALTER TABLE account RENAME memo TO note
-             | ALTER TABLE entry RENAME TO posting; CREATE VIEW entry AS SELECT * FROM posting
-             | ALTER TABLE entry RENAME TO posting; ALTER TABLE posting RENAME amount TO cents;
              | CREATE VIEW entry AS SELECT number, cents AS amount FROM posting
-             | ALTER FUNCTION fee(int) RENAME TO charge;
              | CREATE FUNCTION fee(n int) RETURNS int RETURN charge(n)
-             | ALTER INDEX account_email RENAME TO i; ALTER TABLE account RENAME CONSTRAINT named TO c
-             | ALTER TRIGGER touch ON entry RENAME TO t; ALTER FUNCTION touch() RENAME TO f
-             | ALTER SEQUENCE entry_number RENAME TO s
-- A contract file may put one column in another's place, but not exchange them.
-             | -- idemkey: phase contract
              | ALTER TABLE account DROP balance; ALTER TABLE account RENAME price TO balance
rename-column | ALTER TABLE account DROP note; ALTER TABLE account RENAME remark TO note
rename-column:1 rename-column:2 | ALTER TABLE account RENAME note TO t;
              | ALTER TABLE account RENAME remark TO note; ALTER TABLE account RENAME t TO remark
$cases$);

-- Prisma's way to change an enum: only a lost label matters.
SELECT $$
CREATE TYPE tier_new AS ENUM (%s);
ALTER TABLE account ALTER COLUMN plan DROP DEFAULT;
ALTER TABLE account ALTER COLUMN plan TYPE tier_new USING (plan::text::tier_new);
ALTER TYPE tier RENAME TO tier_old;
ALTER TYPE tier_new RENAME TO tier;
DROP TYPE tier_old;
ALTER TABLE account ALTER COLUMN plan SET DEFAULT 'free';
$$ AS swap \gset
SELECT lint(:'schema', format(:'swap', $$'free', 'trial', 'paid', 'team'$$), about => 'compatibility');
SELECT lint(:'schema', format(:'swap', $$'free', 'paid'$$), about => 'compatibility', show => 'message fix');

-- Types
SELECT cases(:'schema', about => 'compatibility', cases => $cases$
change-type | ALTER TABLE account ALTER balance TYPE bigint
change-type | ALTER TABLE account ALTER balance TYPE smallint
change-type | ALTER TABLE account ALTER balance TYPE text
change-type | ALTER TABLE account ALTER name TYPE varchar(20)
change-type | ALTER TABLE account ALTER note TYPE varchar(200)
change-type | ALTER TABLE account ALTER note TYPE text[] USING ARRAY[note]
change-type | ALTER TABLE account ALTER note SET DATA TYPE jsonb USING note::jsonb
change-type | ALTER TABLE account ALTER price TYPE numeric(10, 4)
change-type | ALTER TABLE account ALTER price TYPE numeric(12, 1)
change-type | ALTER TABLE account ALTER seen TYPE timestamptz
change-type | ALTER TABLE account ALTER seen TYPE timestamp(0)
change-type | ALTER TABLE account ALTER initials TYPE char(3)
change-type | ALTER TABLE account ALTER plan TYPE text
change-type | ALTER TABLE account DROP balance, ADD balance text
-           | ALTER TABLE account ALTER name TYPE varchar(80)
-           | ALTER TABLE account ALTER name TYPE text
-           | ALTER TABLE account ALTER note TYPE varchar
-           | ALTER TABLE account ALTER note TYPE label
-           | ALTER TABLE account ALTER note TYPE text COLLATE "C"
-           | ALTER TABLE account ALTER tags TYPE text[]
-           | ALTER TABLE account ALTER price TYPE numeric(12, 2)
-           | ALTER TABLE account ALTER price TYPE numeric(12, 4)
-           | ALTER TABLE account ALTER price TYPE numeric
-           | ALTER TABLE account ALTER seen TYPE timestamp
-           | ALTER TABLE account ALTER balance TYPE integer
-           | ALTER TABLE account ALTER balance TYPE text; ALTER TABLE account ALTER balance TYPE int USING 0
-           | ALTER TABLE account ADD n int; ALTER TABLE account ALTER n TYPE text
$cases$);

-- Nulls and defaults
SELECT cases(:'schema', about => 'compatibility', cases => $cases$
required-column   | ALTER TABLE account ADD owner text NOT NULL
required-column   | ALTER TABLE account ADD owner text NOT NULL DEFAULT NULL
required-column   | ALTER TABLE entry ADD id int PRIMARY KEY
required-column   | ALTER TABLE account ADD owner code
required-column   | ALTER TABLE account ALTER state DROP DEFAULT
required-column   | ALTER TABLE account ALTER state SET DEFAULT NULL
required-column:2 | ALTER TABLE account ADD owner text NOT NULL DEFAULT '';
                  | ALTER TABLE account ALTER owner DROP DEFAULT
required-column:2 | ALTER TABLE account ADD owner text;
                  | ALTER TABLE account ADD CONSTRAINT c CHECK (owner IS NOT NULL) NOT VALID
required-column:3 | -- idemkey: phase contract
                  | ALTER TABLE account ADD owner text NOT NULL DEFAULT '';
                  | ALTER TABLE account ALTER owner DROP DEFAULT
-                 | -- idemkey: phase contract
                  | ALTER TABLE account ALTER state DROP DEFAULT
-                 | ALTER TABLE account ADD owner text NOT NULL DEFAULT ''
-                 | ALTER TABLE account ADD n serial
-                 | ALTER TABLE account ADD n int GENERATED ALWAYS AS IDENTITY
-                 | ALTER TABLE account ADD n bigint NOT NULL GENERATED ALWAYS AS (id + 1) STORED
-                 | ALTER TABLE account ADD home country
-                 | ALTER TABLE account ADD codes code[]
-                 | ALTER TABLE account ADD IF NOT EXISTS email text NOT NULL
-                 | CREATE TABLE t (a int NOT NULL); ALTER TABLE t ADD b int NOT NULL
-                 | ALTER TABLE account ALTER mood DROP DEFAULT
-                 | ALTER TABLE account ALTER email DROP DEFAULT
-                 | ALTER TABLE account ALTER state DROP DEFAULT; ALTER TABLE account ALTER state SET DEFAULT ''
-                 | ALTER TABLE account ALTER state DROP DEFAULT;
                  | CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.state := 1; RETURN NEW; END';
                  | CREATE TRIGGER t BEFORE INSERT ON account FOR EACH ROW EXECUTE FUNCTION f()
drop-not-null     | ALTER TABLE account ALTER email DROP NOT NULL
drop-not-null     | ALTER TABLE account ALTER state DROP DEFAULT, ALTER state DROP NOT NULL
-                 | ALTER TABLE account ALTER note DROP NOT NULL
-                 | ALTER TABLE account ALTER email DROP NOT NULL; ALTER TABLE account ALTER email SET NOT NULL
$cases$);

-- Trigger functions
SELECT $schema$
CREATE TABLE account (id int PRIMARY KEY, note text, city text, zip text, spare text);
CREATE TABLE other (id int, note text, what text, spare text);
CREATE TABLE log (id int, what text, spare text);
CREATE TABLE tally (n int, kind text, spare text);
CREATE TABLE recent (id int);
CREATE FUNCTION weight(int) RETURNS int RETURN 1;
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    spare text := 'NEW.spare';
BEGIN
    NEW.zip := '';
    IF OLD.city <> '' THEN
        INSERT INTO log (id, what) VALUES (NEW.id, NEW.note || spare);
    END IF;
    WITH recent AS (SELECT 1 AS id)
    UPDATE tally AS t SET n = weight(1) FROM recent WHERE kind = 'account';
    RETURN NEW;
END $$;
CREATE TRIGGER audit BEFORE UPDATE ON account FOR EACH ROW EXECUTE FUNCTION audit();
$schema$ AS triggers \gset
SELECT cases(:'triggers', about => 'broken-dependent', cases => $cases$
broken-dependent | ALTER TABLE account DROP note
broken-dependent | ALTER TABLE account DROP zip
broken-dependent | ALTER TABLE account RENAME city TO town
broken-dependent | ALTER TABLE log DROP what
broken-dependent | ALTER TABLE tally RENAME kind TO sort
broken-dependent | ALTER TABLE tally DROP n
broken-dependent | DROP TABLE log
broken-dependent | ALTER TABLE tally RENAME TO counts
broken-dependent | DROP FUNCTION weight
broken-dependent | -- idemkey: phase contract
                 | ALTER TABLE account DROP note
-                | ALTER TABLE account DROP spare
-                | ALTER TABLE log DROP spare
-                | ALTER TABLE other DROP note, DROP what
-                | DROP TABLE recent
-                | ALTER TABLE account RENAME TO customer
-                | DROP TABLE log; DROP TABLE account
-                | ALTER TABLE account DROP note; DROP TRIGGER audit ON account
-                | ALTER TABLE account DROP note; ALTER TABLE account ADD note text
-                | ALTER TABLE log RENAME TO journal; CREATE VIEW log AS SELECT * FROM journal
-                | ALTER TABLE account DROP note;
                 | CREATE OR REPLACE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'
$cases$);

-- Messages and fixes
SELECT lint(:'triggers', 'ALTER TABLE account DROP note', show => 'message fix phase');
SELECT lint(:'schema', $$
ALTER TABLE account DROP note, DROP remark;
ALTER TABLE "Order Line" RENAME "select" TO "Choice";
ALTER TABLE entry RENAME TO posting;
ALTER FUNCTION fee(int) RENAME TO charge;
ALTER TYPE tier RENAME VALUE 'paid' TO 'pro';
ALTER TABLE account ALTER balance TYPE bigint;
ALTER TABLE account ADD owner text NOT NULL;
ALTER TABLE account ALTER email DROP NOT NULL;
$$, about => 'compatibility', show => 'message fix');

-- What is not known is taken at its worst.
SELECT lint('', $$
ALTER TABLE account ALTER name TYPE text;
ALTER TABLE account ALTER state DROP DEFAULT;
$$, about => 'compatibility', show => 'message');

-- The catalog tells as much as an earlier file does.
BEGIN;
:triggers
CREATE TABLE receipt (id serial, number int GENERATED ALWAYS AS IDENTITY);
CREATE FUNCTION unused() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
SELECT cases('', about => 'compatibility', cases => $cases$
broken-dependent | ALTER TABLE account DROP note
broken-dependent | DROP TABLE log
drop-column      | ALTER TABLE account DROP spare
required-column  | ALTER TABLE receipt ALTER id DROP DEFAULT
required-column  | ALTER TABLE receipt ALTER number DROP IDENTITY
-                | ALTER SEQUENCE receipt_id_seq RENAME TO s; ALTER SEQUENCE receipt_number_seq RENAME TO t
-                | DROP FUNCTION unused
$cases$);
ROLLBACK;

-- A default reaches the partitions, unless ONLY is said.
SELECT lint('CREATE TABLE p (a int NOT NULL, c int NOT NULL) PARTITION BY LIST (a); CREATE TABLE p1 PARTITION OF p DEFAULT;
             ALTER TABLE p ADD b int NOT NULL DEFAULT 0, ALTER a SET DEFAULT 1; ALTER TABLE ONLY p ALTER c SET DEFAULT 2',
    E'ALTER TABLE p1 ALTER a DROP DEFAULT;\nALTER TABLE p1 ALTER b DROP DEFAULT;\nALTER TABLE p1 ALTER c DROP DEFAULT',
    about => 'compatibility');
