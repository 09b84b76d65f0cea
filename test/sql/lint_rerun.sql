-- What a second run of a file does.
\i test/sql/include/lint.sql
SELECT $$
CREATE TYPE tier AS ENUM ('free', 'paid');
CREATE TABLE account (id bigint PRIMARY KEY, name text, kind text, note text, balance int,
    active boolean, due timestamptz, tags text[], data jsonb, version int, plan tier);
CREATE TABLE entry (account_id bigint REFERENCES account, amount int);
CREATE TABLE role (id serial PRIMARY KEY, name text);
CREATE TABLE tag (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), name text UNIQUE);
CREATE TABLE login (email text, at timestamptz);
CREATE UNIQUE INDEX login_email ON login (lower(email));
CREATE TABLE setting (only_row boolean PRIMARY KEY DEFAULT true, value text);
CREATE TABLE counter (name text PRIMARY KEY, n int);
CREATE TABLE done (name text PRIMARY KEY);
CREATE INDEX account_name ON account (name);
$$ AS schema \gset

-- Like cases(), but a row gives the severity of repeated-update.
CREATE FUNCTION pg_temp.severities(schema text, cases text) RETURNS SETOF text
LANGUAGE sql AS $$
    SELECT format(E'!!! WRONG: expected %s, got %s:\n%s', expected, got, migration)
    FROM case_rows(cases),
        LATERAL (SELECT ARRAY(SELECT severity FROM findings(schema, migration, NULL, '{}')
                              WHERE rule = 'repeated-update')) AS found (got)
    WHERE got <> expected
    UNION ALL
    SELECT fix_faults(schema, rule, fix, NULL, '{}')
    FROM case_rows(cases), findings(schema, migration, NULL, '{}') WHERE hazard = 'rerun'
$$;

-- repeated-update: values that are sure to compound
SELECT pg_temp.severities(:'schema', $cases$
critical | UPDATE account SET balance = balance + 5 WHERE kind = 'a'
critical | UPDATE account a SET balance = 100 * a.balance
critical | UPDATE account SET balance = -balance
critical | UPDATE account SET balance = coalesce(balance, 0) - 1
critical | UPDATE account SET (note, balance) = ('x', balance / 2)
critical | UPDATE account SET balance = balance + e.amount FROM entry e WHERE e.account_id = id
critical | UPDATE account SET balance = balance + (SELECT sum(amount) FROM entry)
critical | UPDATE account SET name = 'Dr ' || name
critical | UPDATE account SET name = concat(name, '!') -- a final comment
critical | UPDATE account SET tags = array_append(tags, 'x')
critical | UPDATE account SET tags = tags || '{x}'
critical | UPDATE account SET data = data || '["x"]'
critical | UPDATE account SET data = data -> 'body'
critical | UPDATE account SET active = NOT active
critical | UPDATE account SET due = due + interval '1 day'
critical | UPDATE account SET due = due - '1 hour'::interval
critical | UPDATE account SET note = replace(note, 'http', 'https')
critical | UPDATE account SET version = CASE version WHEN 1 THEN 2 WHEN 2 THEN 3 END
critical | UPDATE account SET balance = CASE WHEN active THEN balance * 2 ELSE balance END
critical | UPDATE account SET name = note, note = NULL
critical | UPDATE unknown SET n = n + 1 RETURNING n
critical | WITH u AS (UPDATE account SET balance = balance + 1 RETURNING id) SELECT * FROM u
critical | INSERT INTO counter VALUES ('a', 1) ON CONFLICT (name) DO UPDATE SET n = counter.n + 1
critical | UPDATE account SET balance = balance - id % 10
critical | UPDATE account SET balance = balance * 9 / 5 + 32
critical | UPDATE account SET balance = 100 - balance
critical | UPDATE account SET note = (note::int + 1)::text
critical | UPDATE account SET note = coalesce(note || ', ', '') || name
critical | UPDATE account SET note = concat_ws(', ', note, name)
critical | UPDATE account SET name = lower(name), balance = balance + 1
critical | UPDATE unknown SET n = n - fee, url = 'https://' || url
critical | WITH u AS (UPDATE role SET name = lower(name) WHERE id = 1)
         | UPDATE account SET balance = balance + 1 WHERE id = 1
-- Values that may compound
low | UPDATE account SET balance = round(balance * 1.1)::int
low | UPDATE account SET balance = greatest(balance - 5, 0)
low | UPDATE account a SET balance = (SELECT a.balance + sum(amount) FROM entry)
low | UPDATE account SET name = substr(name, 4)
low | UPDATE account SET data = jsonb_build_object('old', data)
low | UPDATE account SET data = jsonb_set(data, '{n}', to_jsonb((data ->> 'n')::int + 1))
low | UPDATE account SET data = jsonb_set(data, '{l}', (data -> 'l') || '["x"]')
low | UPDATE account SET note = md5(note)
low | UPDATE account SET note = crypt(note, gen_salt('bf'))
low | UPDATE account SET note = encode(note::bytea, 'base64')
low | UPDATE account SET due = due AT TIME ZONE 'Europe/Oslo'
low | UPDATE account SET note = regexp_replace(note, '^', '$$')
low | UPDATE account SET name = lower(trim(name)), note = coalesce(note, name)
low | UPDATE account SET balance = greatest(abs(round(balance)), 0)::int
low | UPDATE account SET balance = balance * 1, version = version + 0, name = name || ''
low | UPDATE account SET balance = balance - balance % 10, version = version / 10 * 10
low | UPDATE account SET data = jsonb_set(data, '{a}', '1')
low | UPDATE account SET data = jsonb_set(data, '{cents}', to_jsonb((data ->> 'units')::int * 100))
low | UPDATE account SET data = data || '{"a": 1}'
low | UPDATE account SET data = coalesce(data, '{}') || jsonb_build_object('a', data -> 'b')
low | UPDATE unknown SET data = (data || '{"a": 1}'::jsonb) - 'b'
low | UPDATE account SET data = data - 'a' #- '{b,c}'
low | UPDATE account SET tags = array_append(array_remove(tags, 'x'), 'x')
low | UPDATE account SET tags = ARRAY(SELECT DISTINCT unnest(tags || '{x}'))
low | UPDATE account SET note = replace(note, 'http:', 'https:')
low | UPDATE account SET note = left(note, 10), name = tidy(name)
low | UPDATE account SET name = concat(upper(left(name, 1)), substr(name, 2))
low | UPDATE account SET name = rtrim(name, '/') || '/'
low | UPDATE account SET due = date_trunc('day', due) + interval '12 hours'
low | UPDATE account SET due = due::date + time '12:00'
low | UPDATE account SET balance = balance + 1 - 1, version = (version + 5) / 10 * 10
low | UPDATE account SET balance = balance / version * version
low | UPDATE account SET balance = balance + version, version = 0
low | UPDATE account SET data = coalesce(data -> 'body', data)
low | UPDATE account SET note = (note::jsonb || data)::text
low | UPDATE unknown SET a = a || b, c = c - 'key', d = d || 'a=>1'
-- Values that settle
- | UPDATE account SET balance = 5
- | UPDATE account SET balance = version * 100
- | UPDATE account SET kind = CASE kind WHEN 'a' THEN 'x' WHEN 'b' THEN 'y' ELSE kind END
- | UPDATE account SET kind = CASE kind WHEN 'a' THEN 'x' WHEN 'x' THEN 'x' ELSE 'y' END
- | UPDATE account SET kind = CASE WHEN kind = 'a' THEN 'x' ELSE 'y' END WHERE kind IN ('a', 'b')
- | UPDATE account SET balance = o.balance + 1 FROM other o WHERE o.id = account.id
- | UPDATE account SET balance = (SELECT sum(balance) + 1 FROM other)
- | INSERT INTO counter VALUES ('a', 1) ON CONFLICT (name) DO UPDATE SET n = excluded.n + 1
- | UPDATE account SET note = coalesce(nullif(note, ''), name), balance = greatest(balance, 0)::int
- | UPDATE account SET balance = CASE WHEN balance < 0 THEN 0 ELSE balance END
$cases$);

-- repeated-update: a guard counts if the update is known to make it false
SELECT pg_temp.severities(:'schema', $cases$
- | UPDATE account SET balance = balance * 100, kind = 'cents' WHERE kind = 'units'
- | UPDATE account SET balance = balance * 100, kind = 'cents' WHERE kind <> 'cents' AND id < 9
- | UPDATE account SET balance = balance * 100, kind = 'cents' WHERE kind IS DISTINCT FROM 'cents'
- | UPDATE account SET balance = balance * 100, kind = 'cents' WHERE kind IS NULL OR kind IN ('a', 'b')
- | UPDATE account SET balance = balance * 100, active = true WHERE NOT active
- | UPDATE account SET balance = balance * 100, active = true WHERE active IS NOT TRUE
- | UPDATE account SET balance = balance * 100, active = true WHERE coalesce(active, false) = false
- | UPDATE account SET balance = balance * 100, due = now() WHERE due IS NULL
- | UPDATE account SET balance = balance * 100, version = 2 WHERE version < 2
- | UPDATE account SET balance = balance * 100, version = version + 1 WHERE version = 1
- | UPDATE account SET balance = -balance WHERE balance < 0
- | UPDATE account SET balance = balance + 100 WHERE balance BETWEEN 1 AND 50
- | UPDATE account SET balance = balance + 100 WHERE balance >= 0 AND 100 > balance
- | UPDATE account SET balance = balance + 10 WHERE balance IN (1, 2)
- | UPDATE account SET active = NOT active WHERE active
- | UPDATE account SET name = 'Dr ' || name WHERE name NOT LIKE 'Dr %'
low | UPDATE account SET name = 'Dr ' || name WHERE name !~ '^Dr '
low | UPDATE account SET name = 'Dr ' || name WHERE NOT starts_with(name, 'Dr ')
- | UPDATE account SET note = 'https://example.com' || note WHERE note LIKE '/%'
- | UPDATE account SET note = replace(note, 'http', 'https') WHERE note LIKE 'http:%'
low | UPDATE account SET note = md5(note) WHERE length(note) <> 32
- | UPDATE account SET tags = tags || '{x}' WHERE NOT 'x' = ANY (tags)
- | UPDATE account SET tags = tags || '{x}' WHERE NOT tags @> '{x}'
low | UPDATE account SET data = jsonb_build_array(data) WHERE jsonb_typeof(data) = 'object'
- | UPDATE account SET name = note, note = NULL WHERE note IS NOT NULL
- | UPDATE account SET name = CASE WHEN name LIKE 'Dr %' THEN name ELSE 'Dr ' || name END
- | UPDATE account SET balance = CASE WHEN balance < 0 THEN -balance ELSE balance END
- | UPDATE account SET balance = balance * 100, active = true
  | WHERE id IN (SELECT id FROM account WHERE NOT active LIMIT 100)
- | WITH batch AS (SELECT id FROM account b WHERE b.due IS NULL LIMIT 100)
  | UPDATE account SET balance = balance * 100, due = now() FROM batch WHERE batch.id = account.id
- | WITH paid AS (DELETE FROM entry RETURNING *)
  | UPDATE account SET balance = balance + amount FROM paid WHERE account_id = id
- | WITH mark AS (INSERT INTO done VALUES ('x') ON CONFLICT DO NOTHING RETURNING 1)
  | UPDATE account SET balance = balance + 1 WHERE EXISTS (SELECT FROM mark)
critical | UPDATE account SET balance = balance * 100, kind = 'a' WHERE kind = 'a'
critical | UPDATE account SET balance = balance * 100, kind = 'a' WHERE kind <> 'b'
critical | UPDATE account SET balance = balance * 100, kind = 'a' WHERE kind IN ('a', 'b')
critical | UPDATE account SET balance = balance * 100, kind = 'a' WHERE kind = 'b' OR active
critical | UPDATE account SET balance = balance * 100, version = 2 WHERE version <= 2
low | UPDATE account SET balance = balance * 100, due = now() WHERE due > '2020-01-01'
critical | UPDATE account SET balance = balance * 100 WHERE NOT active
critical | UPDATE account SET balance = balance * 100 WHERE balance IS NOT NULL
critical | UPDATE account SET balance = balance * 100 WHERE balance > 0
critical | UPDATE account SET balance = balance + 5 WHERE balance < 100
critical | UPDATE account SET balance = balance + 1 WHERE balance IN (1, 2)
critical | UPDATE account SET name = name || '!' WHERE name LIKE 'a%'
critical | UPDATE account SET name = name || '!' WHERE name NOT LIKE 'test%'
low | UPDATE account SET name = name || '!' WHERE name <> '' AND length(name) > 0
low | UPDATE account SET tags = tags || '{x}' WHERE 'y' = ANY (tags)
critical | UPDATE account SET due = due + interval '1 day' WHERE due > now()
low | UPDATE account SET due = due + interval '1 year' WHERE due >= '2020-01-01' AND due < '2021-01-01'
low | UPDATE account SET note = '0' || note WHERE length(note) = 4
low | UPDATE account SET balance = balance * 100 WHERE in_euros(balance)
low | UPDATE account SET balance = balance + 1 WHERE (SELECT max(balance) FROM account) < 10
low | UPDATE account a SET balance = a.balance + 1, active = true FROM account b WHERE b.id = a.id AND NOT b.active
low | UPDATE account SET balance = CASE WHEN in_euros(balance) THEN balance * 100 ELSE balance END
- | UPDATE account SET note = md5(note), version = 2 WHERE version = 1
- | UPDATE account SET note = replace(note, 'a', 'b') WHERE note LIKE '%a%'
$cases$);

-- A doubtful update does not hide the insert beside it.
SELECT cases(:'schema', about => 'rerun', cases => $cases$
repeated-insert | INSERT INTO role (name) VALUES ('a') ON CONFLICT (id) DO UPDATE SET name = lower(role.name)
repeated-insert | WITH u AS (UPDATE role SET name = lower(name) WHERE id = 1) INSERT INTO entry VALUES (1)
$cases$);

-- repeated-update: what the rest of the file does about it
SELECT cases(:'schema', about => 'rerun', cases => $cases$
- | UPDATE account SET balance = balance + 5 WHERE NOT active; UPDATE account SET active = true
- | UPDATE account SET balance = version; UPDATE account SET balance = balance * 100
- | UPDATE account SET balance = balance + amount FROM entry WHERE account_id = id; DELETE FROM entry
- | UPDATE account SET balance = balance + 5 WHERE NOT EXISTS (SELECT FROM done WHERE name = 'x');
  | INSERT INTO done VALUES ('x') ON CONFLICT DO NOTHING
- | DO $$ BEGIN IF NOT EXISTS (SELECT FROM done WHERE name = 'x') THEN
  |     INSERT INTO done VALUES ('x'); UPDATE account SET balance = balance + 5;
  | END IF; END $$
- | DO $$ BEGIN IF EXISTS (SELECT FROM done WHERE name = 'x') THEN RETURN; END IF;
  |     UPDATE account SET balance = balance + 5; INSERT INTO done VALUES ('x');
  | END $$
- | DO $$ BEGIN IF NOT EXISTS (SELECT FROM information_schema.columns WHERE column_name = 'city') THEN
  |     ALTER TABLE account ADD city text; UPDATE account SET balance = balance + 5;
  | END IF; END $$
repeated-update | DO $$ BEGIN IF EXISTS (SELECT FROM pg_class WHERE relname = 'account') THEN
                |     UPDATE account SET balance = balance + 5;
                | END IF; END $$
- | UPDATE account SET version = 2 WHERE version = 1; UPDATE account SET version = 3 WHERE version = 2
repeated-update:2 | UPDATE account SET version = 3 WHERE version = 2;
                  | UPDATE account SET version = 2 WHERE version = 1
repeated-update | UPDATE account SET balance = balance + 5 WHERE NOT EXISTS (SELECT FROM done)
repeated-update | DO $$ DECLARE lo int := 0; hi int; BEGIN SELECT max(id) INTO hi FROM account;
                | WHILE lo < hi LOOP
                |     UPDATE account SET balance = balance * 100 WHERE id >= lo AND id < lo + 100;
                |     lo := lo + 100;
                | END LOOP; END $$
$cases$);

-- repeated-insert
SELECT cases(:'schema', about => 'rerun', cases => $cases$
repeated-insert | INSERT INTO entry (account_id) VALUES (1), (2)
repeated-insert | INSERT INTO entry DEFAULT VALUES
repeated-insert | INSERT INTO entry VALUES (1) ON CONFLICT DO NOTHING
repeated-insert | INSERT INTO entry SELECT id, 5 FROM account
repeated-insert | INSERT INTO entry SELECT * FROM entry WHERE amount IS NULL
repeated-insert | INSERT INTO entry SELECT id FROM account WHERE NOT EXISTS (SELECT FROM role)
repeated-insert | INSERT INTO entry SELECT id FROM account LEFT JOIN entry ON account_id = id
repeated-insert | INSERT INTO role (name) VALUES ('admin') ON CONFLICT DO NOTHING
repeated-insert | INSERT INTO role VALUES (DEFAULT, 'admin') ON CONFLICT (id) DO NOTHING
repeated-insert | INSERT INTO role VALUES (nextval('role_id_seq'), 'admin') RETURNING id
repeated-insert | INSERT INTO role VALUES ((SELECT max(id) + 1 FROM role), 'admin')
repeated-insert | INSERT INTO tag VALUES (gen_random_uuid(), NULL) ON CONFLICT DO NOTHING
repeated-insert | INSERT INTO done VALUES (now()::text) ON CONFLICT DO NOTHING
repeated-insert | INSERT INTO unknown VALUES (1)
repeated-insert | COPY entry FROM '/data/entries.csv'
repeated-insert | CREATE TABLE IF NOT EXISTS log (line text); INSERT INTO log VALUES ('x')
repeated-insert | DO $$ BEGIN FOR i IN 1..3 LOOP INSERT INTO entry VALUES (i); END LOOP; END $$
repeated-insert | SELECT idemkey.insert('entry', idemkey.generate(), '{}')
- | SELECT idemkey.insert('entry', 'first-entry', '{}')
- | INSERT INTO role VALUES (1, 'admin')
- | INSERT INTO entry SELECT * FROM entry WHERE false
- | INSERT INTO role SELECT * FROM old_role
- | INSERT INTO role (name, id) SELECT name, id FROM account
- | INSERT INTO tag (name) VALUES ('a') ON CONFLICT DO NOTHING
- | INSERT INTO login VALUES ('a', now()) ON CONFLICT DO NOTHING
- | INSERT INTO setting (value) VALUES ('a') ON CONFLICT DO NOTHING
- | INSERT INTO unknown VALUES (1) ON CONFLICT DO NOTHING
- | COPY role FROM '/data/roles.csv'
- | COPY entry TO '/data/entries.csv'
- | INSERT INTO entry SELECT 1 WHERE NOT EXISTS (SELECT FROM entry WHERE account_id = 1)
- | INSERT INTO entry SELECT 1 WHERE (SELECT count(*) FROM entry) = 0
- | INSERT INTO entry SELECT id FROM account WHERE id NOT IN (SELECT account_id FROM entry)
- | INSERT INTO entry SELECT id FROM account EXCEPT SELECT account_id FROM entry
- | INSERT INTO entry SELECT id FROM account LEFT JOIN entry ON account_id = id WHERE account_id IS NULL
- | WITH known AS (SELECT account_id FROM entry)
  | INSERT INTO entry SELECT id FROM account WHERE id <> ALL (SELECT * FROM known)
- | DO $$ BEGIN IF NOT EXISTS (SELECT FROM entry) THEN INSERT INTO entry VALUES (1); END IF; END $$
- | DO $$ BEGIN PERFORM FROM entry; IF NOT FOUND THEN INSERT INTO entry VALUES (1); END IF; END $$
- | DELETE FROM entry WHERE account_id = 1; INSERT INTO entry VALUES (1)
- | TRUNCATE entry; INSERT INTO entry VALUES (1)
- | DROP TABLE IF EXISTS log; CREATE TABLE log (line text); INSERT INTO log VALUES ('x')
- | CREATE TEMP TABLE IF NOT EXISTS log (line text); INSERT INTO log VALUES ('x')
- | CREATE TABLE IF NOT EXISTS log (line text); INSERT INTO log VALUES ('x'); DROP TABLE log
- | WITH old AS (DELETE FROM login RETURNING 1) INSERT INTO entry SELECT * FROM old
- | INSERT INTO role (name) SELECT email FROM login; DELETE FROM login
- | INSERT INTO entry SELECT id FROM account WHERE active; UPDATE account SET active = false
$cases$);

-- A second run that fails shields its own transaction, and those after it.
SELECT cases(:'schema', about => 'repeated-insert', cases => $cases$
- | ALTER TABLE account ADD city text; INSERT INTO entry VALUES (1)
- | INSERT INTO entry VALUES (1); CREATE TABLE log (line text)
- | INSERT INTO entry VALUES (1); ALTER TABLE account DROP note
- | INSERT INTO entry VALUES (1); ALTER TABLE account RENAME note TO remark
- | INSERT INTO entry VALUES (1); ALTER TYPE tier ADD VALUE 'team'
- | INSERT INTO entry VALUES (1); INSERT INTO done VALUES ('x')
- | -- idemkey: no-transaction
  | CREATE TABLE log (line text); INSERT INTO entry VALUES (1)
- | -- idemkey: no-transaction
  | BEGIN; INSERT INTO entry VALUES (1); CREATE TABLE log (line text); COMMIT
- | -- idemkey: no-transaction
  | DO $$ BEGIN INSERT INTO entry VALUES (1); CREATE TABLE log (line text); END $$
repeated-insert | -- idemkey: no-transaction
                | INSERT INTO entry VALUES (1); CREATE TABLE log (line text)
repeated-insert | INSERT INTO entry VALUES (1); ALTER TABLE account ADD IF NOT EXISTS city text
repeated-insert | INSERT INTO entry VALUES (1); DROP TABLE IF EXISTS log; CREATE TABLE log (id int);
                | CREATE INDEX log_id ON log (id)
repeated-insert | INSERT INTO entry VALUES (1); ALTER TABLE account DROP CONSTRAINT IF EXISTS c;
                | ALTER TABLE account ADD CONSTRAINT c CHECK (id > 0)
repeated-insert | INSERT INTO entry VALUES (1); DROP INDEX account_name;
                | CREATE INDEX account_name ON account (name, id)
repeated-insert | INSERT INTO entry VALUES (1); CREATE TEMP TABLE log (id int); CREATE INDEX i ON log (id)
repeated-insert | INSERT INTO entry VALUES (1); CREATE TABLE log (id int); DROP TABLE log
repeated-insert | INSERT INTO entry VALUES (1); ALTER TABLE role RENAME TO old_role;
                | CREATE TABLE role (id int); DROP TABLE old_role
repeated-insert | INSERT INTO entry VALUES (1); DELETE FROM done; INSERT INTO done VALUES ('x')
repeated-insert | INSERT INTO entry VALUES (1); INSERT INTO done SELECT name FROM role
repeated-insert | INSERT INTO entry VALUES (1);
                | DO $$ BEGIN CREATE TYPE t AS ENUM (); EXCEPTION WHEN duplicate_object THEN NULL; END $$
repeated-insert:5 | --liquibase formatted sql
                  | --changeset a:1
                  | CREATE TABLE log (line text);
                  | --changeset a:2
                  | INSERT INTO entry VALUES (1);
$cases$);

-- partial-rerun and invalid-index-kept
SELECT cases(:'schema', about => 'rerun', options => '{"transaction": "off"}', cases => $cases$
partial-rerun:1 | ALTER TABLE account ADD city text;
                | ALTER TABLE account ADD zip text
partial-rerun partial-rerun | CREATE TABLE log (id int); CREATE INDEX i ON log (id); SELECT 1
partial-rerun | CREATE INDEX CONCURRENTLY a ON account (kind); CREATE INDEX CONCURRENTLY b ON role (name)
partial-rerun | DROP INDEX CONCURRENTLY account_name; CREATE INDEX CONCURRENTLY account_name ON account (id)
partial-rerun | INSERT INTO done VALUES ('x'); UPDATE account SET note = ''
partial-rerun | ALTER TYPE tier ADD VALUE 'team'; UPDATE account SET plan = 'team'
partial-rerun | BEGIN; CREATE TABLE a (); CREATE TABLE b (); COMMIT; UPDATE account SET note = ''
- | BEGIN; CREATE TABLE a (); CREATE TABLE b (); COMMIT
- | BEGIN; DROP INDEX account_name; CREATE INDEX account_name ON account (id); COMMIT; SELECT 1
- | DO $$ BEGIN CREATE TABLE a (); CREATE TABLE b (); END $$
- | SET lock_timeout = '1s'; ALTER TABLE account ADD city text; RESET lock_timeout
- | CREATE TABLE IF NOT EXISTS a (); ALTER TABLE a ENABLE ROW LEVEL SECURITY; SELECT 1
- | CREATE TEMP TABLE a (); SELECT 1
- | DROP INDEX CONCURRENTLY IF EXISTS a; CREATE INDEX CONCURRENTLY a ON account (kind); SELECT 1
invalid-index-kept | CREATE INDEX CONCURRENTLY IF NOT EXISTS a ON account (kind)
invalid-index-kept | CREATE UNIQUE INDEX CONCURRENTLY IF NOT EXISTS account_name ON ONLY account (name)
- | CREATE INDEX IF NOT EXISTS a ON account (kind)
- | DROP INDEX CONCURRENTLY IF EXISTS a; CREATE INDEX CONCURRENTLY IF NOT EXISTS a ON account (kind)
- | CREATE INDEX CONCURRENTLY IF NOT EXISTS a ON account (kind); REINDEX INDEX CONCURRENTLY a
$cases$);

-- unnamed-object and key-without-unique
SELECT cases(:'schema', about => 'rerun', cases => $cases$
unnamed-object | CREATE INDEX ON account (kind)
unnamed-object | CREATE TABLE IF NOT EXISTS log (id int); CREATE INDEX ON log (id)
unnamed-object | ALTER TABLE account ADD CHECK (balance > 0) NOT VALID
unnamed-object | ALTER TABLE account ADD UNIQUE (name)
unnamed-object | ALTER TABLE entry ADD FOREIGN KEY (amount) REFERENCES role
- | ALTER TABLE entry ADD PRIMARY KEY (account_id)
- | CREATE TABLE log (id int); CREATE INDEX ON log (id)
- | CREATE TABLE IF NOT EXISTS log (id int UNIQUE, CHECK (id > 0))
- | ALTER TABLE account ADD IF NOT EXISTS role_id int REFERENCES role
- | DROP INDEX IF EXISTS account_kind_idx; CREATE INDEX ON account (kind)
key-without-unique | CREATE TABLE payment (id int PRIMARY KEY, idempotency_key text)
key-without-unique | CREATE TABLE payment ("clientIdempotencyKey" uuid)
key-without-unique | CREATE TABLE payment (request idemkey); CREATE INDEX i ON payment (request)
key-without-unique | ALTER TABLE entry ADD idem_key text
- | CREATE TABLE payment (idempotency_key text PRIMARY KEY)
- | CREATE TABLE payment (tenant int, request idemkey, UNIQUE (tenant, request))
- | ALTER TABLE entry ADD idem_key text; CREATE UNIQUE INDEX i ON entry (idem_key) WHERE idem_key <> ''
- | CREATE TABLE attempt (idempotency_key text REFERENCES done)
- | CREATE TABLE payment (idempotency_key_expiry date, api_key text)
- | CREATE TEMP TABLE payment (idempotency_key text)
- | CREATE VIEW payment AS SELECT name AS idempotency_key FROM role
$cases$);

-- MERGE, which servers before 15 cannot parse
SELECT current_setting('server_version_num')::int < 150000
    OR (SELECT array_agg(line) = '{4 of 4 cases as expected}'
        FROM cases(:'schema', about => 'rerun', cases => $cases$
repeated-update | MERGE INTO account USING entry ON id = account_id
                | WHEN MATCHED THEN UPDATE SET balance = balance + amount
repeated-insert | MERGE INTO entry USING role ON false WHEN NOT MATCHED THEN INSERT VALUES (id)
- | MERGE INTO account USING entry ON id = account_id
  | WHEN MATCHED AND active THEN UPDATE SET balance = balance + amount, active = false
- | MERGE INTO entry USING role ON id = account_id WHEN NOT MATCHED THEN INSERT VALUES (id)
$cases$) AS line);

-- Messages and fixes
SELECT lint(:'schema', about => 'rerun', show => 'message fix', migration => $$
UPDATE account SET balance = balance + 5 WHERE id = 1;
INSERT INTO role (name) VALUES ('o''clock') ON CONFLICT DO NOTHING;
INSERT INTO entry SELECT id FROM account;
CREATE INDEX ON account (kind);
ALTER TABLE entry ADD IF NOT EXISTS idempotency_key text;
UPDATE account SET note = md5(note) WHERE id = 1;
$$);
SELECT lint(:'schema', about => 'rerun', show => 'message fix', migration => $$
-- idemkey: no-transaction
ALTER TABLE account ADD "City" text;
CREATE UNIQUE INDEX CONCURRENTLY IF NOT EXISTS "By city" ON account ("City");
$$);
