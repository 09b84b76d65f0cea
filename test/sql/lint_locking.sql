-- The hazard "locking".
\i test/sql/include/lint.sql
SELECT $$
CREATE TABLE account (id int PRIMARY KEY, note text, email text);
CREATE INDEX account_note ON account (note);
CREATE UNIQUE INDEX account_email ON account (email);
CREATE SCHEMA "My App";
CREATE TABLE "My App".tag (name text);
CREATE INDEX "By Name" ON "My App".tag (name);
CREATE TABLE visit (day int) PARTITION BY RANGE (day);
CREATE TABLE visit_1 PARTITION OF visit FOR VALUES FROM (0) TO (10);
CREATE INDEX visit_day ON visit (day);
CREATE TABLE sale (day int) PARTITION BY RANGE (day);
CREATE TABLE sale_1 PARTITION OF sale FOR VALUES FROM (0) TO (10);
CREATE TABLE sale_rest PARTITION OF sale DEFAULT;
$$ AS schema \gset

-- lock-timeout
SELECT lint(:'schema', 'ALTER TABLE account ADD city text', show => 'message fix lock-timeout');
SELECT lint(:'schema', 'CREATE TABLE entry (account int REFERENCES account)',
    options => '{"transaction": "off"}', show => 'message fix lock-timeout');

SELECT cases(:'schema', about => 'locking', cases => $cases$
lock-timeout   | LOCK account
lock-timeout   | ALTER TABLE unheard_of ADD a int
lock-timeout   | DO $$ BEGIN ALTER TABLE account ADD a int; END $$
lock-timeout:1 | ALTER TABLE account ADD a int;
               | ALTER TABLE visit ADD b int;
lock-timeout   | ALTER TABLE account ADD a int; SET lock_timeout = '1s'
lock-timeout   | SET lock_timeout = 0; ALTER TABLE account ADD a int
lock-timeout   | SET lock_timeout = '1s'; RESET lock_timeout; ALTER TABLE account ADD a int
lock-timeout   | SET LOCAL lock_timeout = '1s'; COMMIT; ALTER TABLE account ADD a int
-              | SET lock_timeout = '1s'; ALTER TABLE account ADD a int
-              | SET LOCAL lock_timeout TO 500; ALTER TABLE account ADD a int
-              | LOCK account NOWAIT
-              | LOCK account IN ROW EXCLUSIVE MODE
-              | UPDATE account SET note = '' WHERE id = 1
-              | ALTER TABLE account ALTER note SET STATISTICS 10
-              | CREATE INDEX CONCURRENTLY i ON account (note)
-              | CREATE TABLE fresh (a int); ALTER TABLE fresh ADD b int
-- Each file starts without a timeout, and is told once.
lock-timeout:3 lock-timeout:5 | SET lock_timeout = '1s'; LOCK account;
                              | -- deploy 2:
                              | LOCK account;
                              | -- deploy 3:
                              | LOCK account;
-- It moves on from a statement where it is hidden.
prefer-concurrently:1 lock-timeout:2 | DROP INDEX account_note;
                                     | ALTER TABLE account ADD a int;
                                     | ALTER TABLE account ADD b int;
$cases$);

-- prefer-concurrently
SELECT lint(:'schema', 'DROP INDEX account_note, "My App"."By Name"', show => 'message fix');
SELECT lint(:'schema', E'-- +goose Up\nDROP INDEX IF EXISTS unheard_of;', show => 'message fix');
SELECT lint(:'schema', 'DROP INDEX account_email', show => 'fix', about => 'locking');
SELECT lint(:'schema', 'ALTER TABLE visit DETACH PARTITION visit_1', show => 'message fix');

SELECT cases(:'schema', about => 'prefer-concurrently', cases => $cases$
prefer-concurrently | DROP INDEX account_note CASCADE
prefer-concurrently | SET lock_timeout = '1s'; DROP INDEX account_note
prefer-concurrently | ALTER TABLE unheard_of DETACH PARTITION unheard_of_1
-                   | DROP INDEX CONCURRENTLY account_note
-                   | ALTER TABLE visit DETACH PARTITION visit_1 CONCURRENTLY
-                   | CREATE TABLE fresh (a int); CREATE INDEX i ON fresh (a); DROP INDEX i
-                   | ALTER TABLE account DROP note
-- The server has no concurrent form of these.
-                   | DROP INDEX visit_day
-                   | ALTER TABLE sale DETACH PARTITION sale_1
-                   | ALTER TABLE sale DETACH PARTITION sale_rest
$cases$);
