-- Each item of insert_many() behaves as a statement of its own, although a batch
-- may keep one executor open (see series.c).
\set SHOW_CONTEXT never
CREATE SEQUENCE keys START 1000;
CREATE FUNCTION batch(target regclass, requests jsonb) RETURNS SETOF jsonb LANGUAGE sql AS $$
    SELECT result FROM idemkey.insert_many(target, (
        SELECT jsonb_agg(jsonb_build_object('key', 'k' || nextval('keys'), 'request', request))
        FROM jsonb_array_elements(requests) AS request))
$$;

-- Items may name different columns.  A custom plan has its item's values built in.
CREATE TABLE pairs (a text DEFAULT 'none', b text DEFAULT 'none');
SELECT batch('pairs', '[{"a": "1"}, {"a": null}, {"a": "3"}, {"b": "4"}, {}, {}, {"a": "7", "b": "7"}]');
SET plan_cache_mode = force_custom_plan;
SELECT batch('pairs', '[{"a": "1"}, {"a": "2"}]');
RESET plan_cache_mode;

-- A stable function sees the earlier items' rows, and each row has its own command ID.
CREATE TABLE counted (n int, earlier bigint);
CREATE FUNCTION rows_so_far() RETURNS bigint LANGUAGE sql STABLE AS 'SELECT count(*) FROM counted';
ALTER TABLE counted ALTER earlier SET DEFAULT rows_so_far();
SELECT batch('counted', '[{"n": 1}, {"n": 2}, {"n": 3}]');
SELECT count(DISTINCT cmin::text) AS commands FROM counted;

-- A foreign key is checked before the next item, unless it is deferred.
CREATE TABLE nodes (id int PRIMARY KEY, parent int REFERENCES nodes DEFERRABLE);
SELECT batch('nodes', '[{"id": 1, "parent": 1}, {"id": 2, "parent": 1}, {"id": 3, "parent": 2}]');
SELECT batch('nodes', '[{"id": 4, "parent": 1}, {"id": 5, "parent": 6}, {"id": 6, "parent": 1}]');
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
SELECT batch('nodes', '[{"id": 4, "parent": 1}, {"id": 5, "parent": 6}, {"id": 6, "parent": 1}]');
SAVEPOINT before_error;
SELECT batch('nodes', '[{"id": 7, "parent": 99}, {"id": 7, "parent": 1}]');
ROLLBACK TO before_error;
COMMIT;
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
SELECT batch('nodes', '[{"id": 7, "parent": 1}, {"id": 8, "parent": 99}]');
COMMIT;

-- A statement trigger fires for each item.
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% %', TG_WHEN, TG_LEVEL;
    RETURN NULL;
END $$;
CREATE TRIGGER announce AFTER INSERT ON pairs EXECUTE FUNCTION announce();
SELECT batch('pairs', '[{"a": "1"}, {"a": "2"}]');

-- What one item changes holds for the next: a membership, the user or a trigger.
CREATE ROLE regress_writers;
CREATE ROLE regress_writer IN ROLE regress_writers;
CREATE ROLE regress_stranger;
CREATE FUNCTION run(command text) RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    EXECUTE command;
    RETURN true;
END $$;
CREATE TABLE commands (command text CHECK (run(command)), role text CHECK (role IS NULL OR set_config('role', role, true) > ''));
GRANT ALL ON commands, keys TO regress_writers;
SET ROLE regress_writer;
SELECT batch('commands', '[{"command": ""}, {"command": "REVOKE regress_writers FROM regress_writer"}, {"command": ""}]');
RESET ROLE;
SELECT batch('commands', '[{"command": "", "role": null}, {"command": "", "role": "regress_stranger"}, {"command": "", "role": null}]');
SELECT count(*) FROM batch('commands', '[{"command": ""},
    {"command": "CREATE TRIGGER announce BEFORE INSERT ON commands EXECUTE FUNCTION announce()"},
    {"command": ""}, {"command": ""}]');
DROP TRIGGER announce ON commands;

-- An item may run a batch of its own.
SELECT count(*) FROM batch('commands', (
    SELECT jsonb_agg(jsonb_build_object('command', $$SELECT batch('counted', '[{"n": 4}, {"n": 5}]')$$))
    FROM generate_series(1, 2)));
SELECT * FROM counted ORDER BY earlier;

DROP TABLE pairs, counted, nodes, commands;
DROP SEQUENCE keys;
DROP FUNCTION batch, rows_so_far, announce, run;
DROP ROLE regress_writers, regress_writer, regress_stranger;
TRUNCATE idemkey.ledger;
