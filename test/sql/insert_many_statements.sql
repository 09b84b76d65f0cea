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

-- So does one that is behind a domain, at any depth, or behind an operator.
CREATE FUNCTION has_room(int, target text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    rows bigint;
BEGIN
    EXECUTE 'SELECT count(*) FROM ' || target INTO rows;
    RETURN rows < 2;
END $$;
CREATE DOMAIN seat AS int CHECK (has_room(VALUE, 'benches'));
CREATE TYPE bench AS (seats seat[]);
CREATE TABLE benches (bench bench);
SELECT batch('benches', '[{"bench": {"seats": [1]}}, {"bench": {"seats": [2]}}, {"bench": {"seats": [3]}}]');
CREATE OPERATOR <@ (LEFTARG = int, RIGHTARG = text, FUNCTION = has_room);
CREATE TABLE stools (n int CHECK (n <@ text 'stools'));
SELECT batch('stools', '[{"n": 1}, {"n": 2}, {"n": 3}]');
CREATE DOMAIN tally AS bigint DEFAULT rows_so_far();
ALTER TABLE counted ALTER earlier DROP DEFAULT, ALTER earlier TYPE tally;
SELECT batch('counted', '[{"n": 1}, {"n": 2}, {"n": 3}]');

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

-- What one item changes holds for the next: a membership, the user, a trigger or a domain.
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
CREATE DOMAIN priority AS int DEFAULT 1 CHECK (VALUE > 0);
ALTER TABLE commands ADD priority priority;
SELECT batch('commands', '[{"command": ""},
    {"command": "ALTER DOMAIN priority ADD CONSTRAINT urgent CHECK (VALUE > 1) NOT VALID"}, {"command": ""}]');

-- An item may run a batch of its own.
SELECT count(*) FROM batch('commands', (
    SELECT jsonb_agg(jsonb_build_object('command', $$SELECT batch('counted', '[{"n": 4}, {"n": 5}]')$$))
    FROM generate_series(1, 2)));
SELECT * FROM counted ORDER BY earlier;

DROP TABLE pairs, counted, benches, stools, nodes, commands;
DROP TYPE bench, seat, tally, priority;
DROP OPERATOR <@ (int, text);
DROP SEQUENCE keys;
DROP FUNCTION batch, rows_so_far, has_room, announce, run;
DROP ROLE regress_writers, regress_writer, regress_stranger;
TRUNCATE idemkey.ledger;
