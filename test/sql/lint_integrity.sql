-- Changes that let bad data in, or lose good data.
\i test/sql/include/lint.sql
SELECT $$
CREATE TYPE tier AS ENUM ('free', 'paid');
CREATE TABLE account (id bigint PRIMARY KEY, email text CONSTRAINT one_email UNIQUE, tenant int,
    kind text, low int, high int, plan tier, CONSTRAINT ordered CHECK (low < high));
CREATE UNIQUE INDEX one_kind ON account (tenant, kind);
CREATE INDEX by_low ON account (low);
CREATE TABLE entry (id serial PRIMARY KEY, number int GENERATED ALWAYS AS IDENTITY,
    account_id bigint CONSTRAINT entry_account REFERENCES account ON DELETE RESTRICT);
CREATE TABLE lonely (id int);
CREATE SEQUENCE ticket;
CREATE VIEW kinds AS SELECT kind FROM account;
CREATE VIEW first_kind AS SELECT min(kind) FROM kinds;
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER audit BEFORE UPDATE ON entry FOR EACH ROW EXECUTE FUNCTION audit();
$$ AS schema \gset

-- swapped-mapping, which hides repeated-update and rename-object
SELECT cases(:'schema', about => 'integrity repeated-update', cases => $cases$
swapped-mapping | UPDATE account SET kind = CASE kind WHEN 'a' THEN 'b' WHEN 'b' THEN 'a' ELSE kind END
swapped-mapping | UPDATE account SET low = CASE WHEN low = 1 THEN 2 WHEN low = 2 THEN 3 WHEN 3 = low THEN 1 END
swapped-mapping | UPDATE account SET plan = (CASE plan WHEN 'free' THEN 'paid' ELSE 'free' END)::tier
swapped-mapping | UPDATE account SET kind = CASE WHEN kind = 'a' THEN 'b' ELSE 'a' END WHERE kind IN ('a', 'b')
swapped-mapping | UPDATE account SET kind = m.new FROM (VALUES ('a', 'b'), ('b', 'a')) m (old, new) WHERE kind = m.old
swapped-mapping | UPDATE account SET low = high, high = low
swapped-mapping | UPDATE account SET (low, high) = (high, low) WHERE id = 1
swapped-mapping | CREATE TABLE shield (); UPDATE account SET low = high, high = low
swapped-mapping | ALTER TABLE account ALTER low TYPE int USING CASE low WHEN 0 THEN 1 WHEN 1 THEN 0 END
swapped-mapping:3 | UPDATE account SET kind = 'tmp' WHERE kind = 'a';
                  | UPDATE account SET kind = 'a' WHERE kind = 'b';
                  | UPDATE account SET kind = 'b' WHERE kind = 'tmp'
swapped-mapping | UPDATE pg_enum SET enumlabel = 'gratis' WHERE enumlabel = 'free'
swapped-mapping | DELETE FROM pg_catalog.pg_enum WHERE enumlabel = 'free'
repeated-update | UPDATE account SET low = CASE low WHEN 1 THEN 2 WHEN 2 THEN 3 END
- | UPDATE account SET kind = CASE kind WHEN 'a' THEN 'x' WHEN 'b' THEN 'y' ELSE kind END
- | UPDATE account SET kind = CASE email WHEN 'a' THEN 'b' WHEN 'b' THEN 'a' END
- | UPDATE account SET low = high, high = low WHERE low > high
- | UPDATE account SET kind = 'tmp' WHERE kind = 'a'; UPDATE account SET kind = 'a' WHERE kind = 'tmp'
- | CREATE TABLE t (a int, b int); UPDATE t SET a = b, b = a
- | SELECT * FROM pg_enum
$cases$);
SELECT cases(:'schema', about => 'integrity', cases => $cases$
swapped-mapping:1 swapped-mapping:2 swapped-mapping:3 | ALTER TYPE tier RENAME VALUE 'free' TO 'tmp';
                                                      | ALTER TYPE tier RENAME VALUE 'paid' TO 'free';
                                                      | ALTER TYPE tier RENAME VALUE 'tmp' TO 'paid'
swapped-mapping swapped-mapping | ALTER TYPE tier RENAME VALUE 'free' TO 'trial'; ALTER TYPE tier ADD VALUE 'free'
- | ALTER TYPE tier RENAME VALUE 'free' TO 'trial'; ALTER TYPE tier ADD VALUE 'team'
- | ALTER TYPE tier RENAME VALUE 'free' TO 'tmp'; ALTER TYPE tier RENAME VALUE 'tmp' TO 'free'
- | CREATE TYPE t AS ENUM ('a'); ALTER TYPE t RENAME VALUE 'a' TO 'b'; ALTER TYPE t ADD VALUE 'a'
$cases$);

-- drop-constraint and changed-cascade
SELECT cases(:'schema', about => 'integrity', cases => $cases$
drop-constraint | ALTER TABLE entry DROP CONSTRAINT entry_account
drop-constraint | ALTER TABLE entry DROP CONSTRAINT IF EXISTS entry_pkey
drop-constraint | ALTER TABLE account DROP CONSTRAINT one_email
drop-constraint | DROP INDEX one_kind
drop-constraint | DROP INDEX one_kind; CREATE INDEX one_kind ON account (tenant, kind)
drop-constraint | DROP INDEX one_kind; CREATE UNIQUE INDEX one_kind ON account (tenant, kind) WHERE low > 0
drop-constraint | ALTER TABLE account DROP CONSTRAINT one_email, ADD UNIQUE (tenant, email)
drop-constraint | -- idemkey: phase contract
                | ALTER TABLE account DROP CONSTRAINT one_email
drop-constraint | ALTER TABLE unknown DROP CONSTRAINT something
drop-constraint | DROP INDEX unknown_email_key
drop-constraint | ALTER TABLE entry DROP CONSTRAINT entry_account,
                |     ADD FOREIGN KEY (account_id, number) REFERENCES unknown (a, b)
- | CREATE UNIQUE INDEX wider ON account (tenant, email);
  | -- deploy 2: once no code relies on the old key
  | -- idemkey: phase contract
  | ALTER TABLE account DROP CONSTRAINT one_email
- | ALTER TABLE account DROP CONSTRAINT ordered; DROP INDEX by_low
- | ALTER TABLE account DROP CONSTRAINT IF EXISTS account_kind_key
- | ALTER TABLE unknown DROP CONSTRAINT unknown_n_check; DROP INDEX unknown_n_idx
- | ALTER TABLE unknown DROP CONSTRAINT c, ADD CONSTRAINT c CHECK (n > 0)
- | CREATE UNIQUE INDEX other ON account (kind, tenant); DROP INDEX one_kind
- | DROP INDEX one_kind; ALTER TABLE account ADD UNIQUE (kind)
- | ALTER TABLE account DROP CONSTRAINT one_email; CREATE UNIQUE INDEX e ON account (lower(email))
- | ALTER TABLE entry DROP CONSTRAINT entry_pkey, ADD PRIMARY KEY (account_id, number)
- | ALTER TABLE entry DROP CONSTRAINT entry_account; ALTER TABLE entry DROP account_id
- | ALTER TABLE entry DROP CONSTRAINT entry_account; DROP TABLE entry
- | ALTER TABLE lonely ADD CONSTRAINT k UNIQUE (id); ALTER TABLE lonely DROP CONSTRAINT k
- | ALTER TABLE entry DROP CONSTRAINT entry_account, ADD FOREIGN KEY (account_id) REFERENCES account
changed-cascade:2 | ALTER TABLE entry DROP CONSTRAINT entry_account;
                  | ALTER TABLE entry ADD FOREIGN KEY (account_id) REFERENCES account ON DELETE CASCADE
changed-cascade:1 | ALTER TABLE entry ADD FOREIGN KEY (account_id) REFERENCES account ON UPDATE SET NULL;
                  | ALTER TABLE entry DROP CONSTRAINT entry_account
$cases$);

-- drop-cascade
SELECT cases(:'schema', about => 'drop-cascade', cases => $cases$
drop-cascade | DROP TABLE account CASCADE
drop-cascade | DROP VIEW kinds CASCADE; CREATE VIEW kinds AS SELECT kind FROM account
drop-cascade | DROP FUNCTION audit CASCADE
drop-cascade | DROP TYPE tier CASCADE
drop-cascade | ALTER TABLE account DROP kind CASCADE
drop-cascade | TRUNCATE account CASCADE
drop-cascade | DROP TABLE unknown CASCADE
- | DROP TABLE lonely CASCADE
- | TRUNCATE account, entry CASCADE
- | DROP VIEW kinds, first_kind CASCADE
- | CREATE VIEW v AS SELECT * FROM lonely; DROP TABLE lonely CASCADE
- | DROP VIEW kinds CASCADE; CREATE VIEW kinds AS SELECT 'a' AS kind; CREATE VIEW first_kind AS TABLE kinds
- | DROP VIEW first_kind, kinds; DROP TABLE account CASCADE; DROP TABLE entry
$cases$);

-- disabled-triggers, data-loss and sequence-restart
SELECT cases(:'schema', about => 'integrity', cases => $cases$
disabled-triggers:1 | ALTER TABLE entry DISABLE TRIGGER ALL;
                    | UPDATE entry SET account_id = 1; ALTER TABLE entry ENABLE TRIGGER ALL
disabled-triggers:1 | SET session_replication_role = replica;
                    | DELETE FROM account WHERE id = 1; DELETE FROM account WHERE id = 2
disabled-triggers | ALTER TABLE entry DISABLE TRIGGER audit
disabled-triggers | ALTER TABLE entry DISABLE TRIGGER ALL; ALTER TABLE entry ENABLE TRIGGER USER
disabled-triggers | DROP TRIGGER audit ON entry;
                  | CREATE TRIGGER audit BEFORE UPDATE ON entry FOR EACH ROW EXECUTE FUNCTION audit();
                  | ALTER TABLE entry DISABLE TRIGGER audit
- | ALTER TABLE entry DISABLE TRIGGER audit; DROP TRIGGER audit ON entry
- | ALTER TABLE entry DISABLE TRIGGER audit; UPDATE lonely SET id = 1; ALTER TABLE entry ENABLE TRIGGER USER
- | SET session_replication_role = replica; RESET session_replication_role; UPDATE lonely SET id = 1
- | CREATE TABLE t (id int); ALTER TABLE t DISABLE TRIGGER ALL; INSERT INTO t VALUES (1)
data-loss | TRUNCATE entry RESTART IDENTITY
data-loss | DELETE FROM unknown
data-loss | DELETE FROM entry WHERE true
data-loss | DELETE FROM entry WHERE 1 = 1
- | DELETE FROM entry WHERE account_id IS NULL
- | DELETE FROM entry WHERE 1 = 0
- | WITH moved AS (DELETE FROM entry RETURNING id) INSERT INTO lonely SELECT id FROM moved
- | CREATE TABLE t (id serial); TRUNCATE t; ALTER SEQUENCE t_id_seq RESTART
- | CREATE TEMP TABLE t (id int); DELETE FROM t
sequence-restart | ALTER SEQUENCE ticket RESTART
sequence-restart | ALTER SEQUENCE entry_id_seq RESTART WITH 1000
sequence-restart | ALTER TABLE entry ALTER number RESTART WITH 1000
sequence-restart | SELECT setval('ticket', 1, false)
sequence-restart | SELECT pg_catalog.setval(pg_get_serial_sequence('entry', 'id'), 50)
- | SELECT setval('entry_id_seq', (SELECT max(id) FROM entry))
- | SELECT setval('entry_id_seq', coalesce(max(id), 0) + 1, false) FROM entry
- | ALTER SEQUENCE ticket START 5 INCREMENT 2
$cases$);

-- Messages and fixes
SELECT lint(:'schema', about => 'integrity', show => 'message fix', migration => $$
UPDATE account SET kind = CASE kind WHEN 'a' THEN 'b' WHEN 'b' THEN 'a' END;
ALTER TABLE account DROP CONSTRAINT one_email;
ALTER TABLE entry DROP CONSTRAINT entry_account,
    ADD FOREIGN KEY (account_id) REFERENCES account ON DELETE CASCADE;
ALTER TABLE entry DISABLE TRIGGER audit;
DELETE FROM entry;
ALTER SEQUENCE ticket RESTART 1000;
$$);
SELECT lint(:'schema', about => 'integrity', show => 'message fix', migration => $$
DROP TABLE account CASCADE;
DROP TABLE unknown CASCADE;
$$);

-- A body in BEGIN ATOMIC depends on what it reads.
SELECT lint('CREATE TABLE t (a int); CREATE FUNCTION f() RETURNS bigint BEGIN ATOMIC SELECT count(*) FROM t; END',
    'DROP TABLE t CASCADE', about => 'drop-cascade', show => 'message');

-- The two rules agree on what empties a table.
SELECT cases(:'schema', about => 'data-loss no-recovery-path', cases => $cases$
no-recovery-path data-loss | DELETE FROM lonely WHERE true
- | WITH d AS (DELETE FROM lonely RETURNING *) INSERT INTO archive SELECT * FROM d
$cases$);

-- frozen-default
SELECT $$
CREATE DOMAIN day AS date;
CREATE TABLE post (id int, at timestamptz, note text);
$$ AS posts \gset
SELECT cases(:'posts', about => 'integrity', cases => $cases$
frozen-default | CREATE TABLE t (at timestamp DEFAULT 'now')
frozen-default | ALTER TABLE post ADD c timestamptz NOT NULL DEFAULT 'NOW()'
frozen-default | ALTER TABLE post ADD c day DEFAULT ' Tomorrow '
frozen-default | ALTER TABLE post ADD c time DEFAULT 'now'
frozen-default | ALTER TABLE post ADD c date[] DEFAULT '{today}'
frozen-default | ALTER TABLE post ADD c tstzrange DEFAULT '[now,)'
frozen-default | ALTER TABLE post ALTER at SET DEFAULT 'today 12:00'
frozen-default | ALTER TABLE post ALTER at SET DEFAULT timestamp 'now'
frozen-default | ALTER TABLE post ALTER at SET DEFAULT 'now'::timestamptz + interval '1 day'
frozen-default | ALTER TABLE post ALTER at SET DEFAULT greatest('yesterday', opening())
frozen-default | ALTER TABLE post ALTER at SET DEFAULT 'now' :: timestamp :: date
frozen-default | ALTER TABLE post ALTER at SET DEFAULT timezone('utc', 'now')
frozen-default | ALTER TABLE post ALTER at SET DEFAULT date('now')
frozen-default | ALTER TABLE post ALTER note SET DEFAULT 'today'::date
frozen-default | CREATE DOMAIN moment AS timestamptz DEFAULT 'now'
frozen-default | ALTER DOMAIN day SET DEFAULT 'today'
frozen-default:2 | ALTER TABLE post ALTER at SET DEFAULT 'now';
                 | ALTER TABLE post ALTER at SET DEFAULT 'today'
- | ALTER TABLE post ALTER at SET DEFAULT now()
- | ALTER TABLE post ALTER at SET DEFAULT 'epoch', ADD c date DEFAULT '2020-01-01', ADD d date DEFAULT NULL
- | ALTER TABLE post ALTER at SET DEFAULT 'now'::text::timestamp
- | ALTER TABLE post ALTER at SET DEFAULT coalesce(current_setting('app.at', true), 'now')::timestamp
- | ALTER TABLE post ALTER note SET DEFAULT 'now', ADD c varchar DEFAULT 'today'::text
- | ALTER TABLE unknown ALTER c SET DEFAULT 'buy now'
- | ALTER TABLE post ADD c date DEFAULT 'today'; ALTER TABLE post ALTER c DROP DEFAULT
- | ALTER TABLE post ADD c date DEFAULT 'today', ALTER c SET DEFAULT CURRENT_DATE
- | ALTER DOMAIN day SET DEFAULT 'today'; ALTER DOMAIN day DROP DEFAULT
- | CREATE TABLE t (at date DEFAULT 'now'); DROP TABLE t
- | CREATE TEMP TABLE t (at date DEFAULT 'now')
$cases$);
SELECT lint(:'posts', about => 'integrity', show => 'message fix', migration => $$
ALTER TABLE post ADD "Added" timestamptz DEFAULT 'now()';
ALTER TABLE post ALTER at SET DEFAULT 'today 12:00';
ALTER DOMAIN day SET DEFAULT 'now';
ALTER TABLE unknown ALTER c SET DEFAULT 'tomorrow';
$$);
SELECT severity FROM findings('', $$ALTER TABLE unknown ALTER c SET DEFAULT 'now'$$, NULL, '{}')
WHERE rule = 'frozen-default';

-- narrow-sequence.  The table "dumped" is as pg_dump writes a serial.
SELECT $$
CREATE TABLE hit (id serial, small smallserial, big bigserial, auto int GENERATED ALWAYS AS IDENTITY,
    next_id bigint, foreign_id int DEFAULT nextval('unknown'));
CREATE TABLE public.dumped (id integer NOT NULL);
CREATE SEQUENCE public.dumped_id_seq AS integer START WITH 1 NO MAXVALUE CACHE 1;
ALTER SEQUENCE public.dumped_id_seq OWNED BY public.dumped.id;
ALTER TABLE ONLY public.dumped ALTER COLUMN id SET DEFAULT nextval('public.dumped_id_seq'::regclass);
CREATE SEQUENCE ticket;
$$ AS hits \gset
SELECT cases(:'hits', about => 'integrity', cases => $cases$
narrow-sequence | ALTER TABLE hit ALTER id TYPE bigint
narrow-sequence | ALTER TABLE hit ALTER id TYPE numeric(20)
narrow-sequence | ALTER TABLE hit ALTER small TYPE int
narrow-sequence | ALTER TABLE hit ALTER small TYPE bigint; ALTER SEQUENCE hit_small_seq AS int
narrow-sequence | ALTER TABLE dumped ALTER id TYPE bigint
narrow-sequence | ALTER TABLE hit ADD c bigint DEFAULT nextval('hit_id_seq')
narrow-sequence | ALTER TABLE hit ALTER next_id SET DEFAULT nextval('hit_id_seq');
                | ALTER SEQUENCE hit_id_seq OWNED BY hit.next_id;
                | ALTER TABLE hit DROP id; ALTER TABLE hit RENAME next_id TO id
narrow-sequence:2 | -- idemkey: ignore table-rewrite, change-type
                  | ALTER TABLE hit ALTER id TYPE bigint
- | ALTER TABLE hit ALTER id TYPE bigint; ALTER SEQUENCE hit_id_seq AS bigint
- | ALTER SEQUENCE hit_id_seq AS bigint; ALTER TABLE hit ALTER id TYPE bigint
- | ALTER TABLE hit ALTER id TYPE bigint, ALTER id SET DEFAULT nextval('ticket')
- | ALTER TABLE hit ALTER id TYPE bigint; ALTER TABLE hit ALTER id DROP DEFAULT
- | ALTER TABLE hit ALTER auto TYPE bigint, ALTER foreign_id TYPE bigint, ALTER big TYPE numeric
- | ALTER TABLE hit ALTER id TYPE text
- | CREATE TABLE t (a serial, b smallserial, c bigserial)
$cases$);
SELECT lint(:'hits', about => 'integrity', show => 'message fix', migration => $$
ALTER TABLE hit ALTER id TYPE bigint;
ALTER TABLE hit ALTER small TYPE int;
$$);
