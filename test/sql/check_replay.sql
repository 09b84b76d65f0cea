-- check_replay() and is_idempotent(), for users' own test suites.
\set SHOW_CONTEXT never
CREATE TABLE account (id serial PRIMARY KEY, balance numeric, seen timestamptz(3), t text);
INSERT INTO account (balance) VALUES (10), (20);
CREATE TABLE "Odd ""log" (n int, at timestamp) PARTITION BY LIST (n);
CREATE TABLE "Odd ""log 1" PARTITION OF "Odd ""log" DEFAULT;

SELECT * FROM idemkey.check_replay('UPDATE account SET balance = balance + 1 WHERE id = 2');
SELECT * FROM idemkey.check_replay($$INSERT INTO "Odd ""log" VALUES (1), (1)$$);
SELECT * FROM idemkey.check_replay('DELETE FROM account WHERE id = (SELECT min(id) FROM account)');

-- Both runs are undone.
SELECT id, balance FROM account ORDER BY id;

CREATE FUNCTION pay() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN UPDATE account SET balance = balance + 5; RETURN NULL; END';
CREATE TABLE flag (up boolean);
INSERT INTO flag VALUES (false);
CREATE CONSTRAINT TRIGGER pay AFTER UPDATE ON flag INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION pay();

SELECT name, (SELECT string_agg(format('%s +%s -%s', table_name, rows_added, rows_removed), ', ')
    FROM idemkey.check_replay(statement)) AS changed
FROM (VALUES
    ('equal values', 'UPDATE account SET balance = balance * 1.0'),
    ('the clock', 'UPDATE account SET seen = clock_timestamp()'),
    ('a stamp by the second run only',
     'INSERT INTO account (id) VALUES (9) ON CONFLICT (id) DO UPDATE SET seen = now()'),
    ('random values', 'UPDATE account SET t = gen_random_uuid()'),
    ('sequence values', 'TRUNCATE account; INSERT INTO account (balance) VALUES (1)'),
    ('a table made anew', 'DROP TABLE IF EXISTS copy; CREATE TABLE copy AS TABLE account'),
    ('a keyed insert', $$SELECT idemkey.insert('account', 'k', '{}')$$),
    ('a claim', $$SELECT idemkey.complete('k', '1') FROM idemkey.claim('op', 'k', '1') WHERE NOT replayed$$),
    ('an increment beside a stamp', 'UPDATE account SET balance = balance + 1, seen = clock_timestamp()'),
    ('a date that moves on', $$UPDATE account SET seen = coalesce(seen, now()) + '1 day'$$),
    ('a deferred trigger', 'UPDATE flag SET up = true'),
    ('a minted key', $$SELECT idemkey.insert('account', idemkey.generate(), '{}')$$),
    ('a minted key alone', $$SELECT idemkey.execute('op', idemkey.generate(), 'SELECT 1')$$)
) AS v (name, statement);

-- Without the server's counts, it compares every table.
SET track_counts = off;
SELECT table_name FROM idemkey.check_replay('UPDATE flag SET up = true');
RESET track_counts;

-- It runs as the caller, under its search_path.
BEGIN;
CREATE ROLE regress_tester;
CREATE SCHEMA mine CREATE TABLE account (n int);
GRANT USAGE ON SCHEMA mine TO PUBLIC;
GRANT ALL ON mine.account TO PUBLIC;
UPDATE flag SET up = true;
SET CONSTRAINTS ALL IMMEDIATE;
SET ROLE regress_tester;
SET LOCAL search_path = mine;
SELECT table_name FROM idemkey.check_replay('INSERT INTO account VALUES (1)');
SELECT table_name FROM idemkey.check_replay('UPDATE public.account SET t = NULL');
ROLLBACK;

SELECT table_name FROM idemkey.check_replay('INSERT INTO account (id) VALUES (9)');
SELECT table_name FROM idemkey.check_replay('COMMIT');
SELECT table_name FROM idemkey.check_replay(NULL);
SELECT idemkey.is_idempotent('SELECT 1');

-- The limit on size counts only the tables that a run writes to.
CREATE TABLE big WITH (fillfactor = 10) AS SELECT ''::name FROM generate_series(1, 90000);
SELECT table_name FROM idemkey.check_replay('UPDATE flag SET up = true');
SELECT table_name FROM idemkey.check_replay('INSERT INTO big DEFAULT VALUES');

DROP TABLE account, big, flag, "Odd ""log";
DROP FUNCTION pay;
