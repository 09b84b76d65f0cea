-- Kinds of table, triggers and rules.

CREATE SCHEMA "Odd.Schema";
CREATE TABLE "Odd.Schema"."a ""b""; --" ("select" int, "Ünï ""x"" $1 %s" text);
SELECT * FROM idemkey.insert('"Odd.Schema"."a ""b""; --"', 'odd',
    '{"select": 1, "Ünï \"x\" $1 %s": "it''s"}', result_columns => ARRAY['Ünï "x" $1 %s']);
SELECT operation FROM idemkey.status('odd');
DROP SCHEMA "Odd.Schema" CASCADE;

-- Rows are routed, but never to where a crash could part them from their keys.
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nowhere;
CREATE TABLE parted (id serial, part int) PARTITION BY LIST (part);
CREATE TABLE parted_1 (part int, id int NOT NULL);
ALTER TABLE parted ATTACH PARTITION parted_1 FOR VALUES IN (1);
CREATE UNLOGGED TABLE parted_2 PARTITION OF parted FOR VALUES IN (2);
CREATE VIEW over_unlogged AS TABLE parted_2;
CREATE TEMP TABLE scratch (n int);
CREATE FOREIGN TABLE remote (n int) SERVER nowhere;
SELECT * FROM idemkey.insert('parted', 'routed', '{"part": 1}');
SELECT * FROM idemkey.insert('parted', 'refused', '{"part": 3}');
SELECT * FROM idemkey.insert('parted', 'refused', '{"part": 2}');
\echo :SQLSTATE
SELECT * FROM idemkey.insert('parted_2', 'refused', '{"part": 2}');
SELECT * FROM idemkey.insert('over_unlogged', 'refused', '{"part": 2}');
SELECT * FROM idemkey.insert('scratch', 'refused', '{}');
SELECT * FROM idemkey.insert('remote', 'refused', '{}');
SELECT tableoid::regclass, * FROM parted;
DROP VIEW over_unlogged;
DROP TABLE parted, scratch;
DROP FOREIGN DATA WRAPPER nowhere CASCADE;

-- Triggers fire for the first call alone.
CREATE TABLE notes (body text);
CREATE TABLE audit (body text);
CREATE FUNCTION before_note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    CASE NEW.body
        WHEN 'skip' THEN RETURN NULL;
        WHEN 'same key' THEN PERFORM idemkey.insert('notes', 'outer', '{"body": "same key"}');
        WHEN 'other key' THEN PERFORM idemkey.insert('notes', idemkey.derive('outer', 'inner'), '{"body": "inner"}');
        ELSE NULL;
    END CASE;
    NEW.body := upper(NEW.body);
    RETURN NEW;
END $$;
CREATE FUNCTION after_note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO audit VALUES (NEW.body);
    RETURN NULL;
END $$;
CREATE TRIGGER before_note BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION before_note();
CREATE TRIGGER after_note AFTER INSERT ON notes FOR EACH ROW EXECUTE FUNCTION after_note();
SELECT * FROM idemkey.insert('notes', 'fired', '{"body": "hello"}');
SELECT * FROM idemkey.insert('notes', 'fired', '{"body": "hello"}');
SELECT * FROM idemkey.insert('notes', 'outer', '{"body": "skip"}');
SELECT * FROM idemkey.insert('notes', 'outer', '{"body": "skip"}', result_columns => '{}');
SELECT * FROM idemkey.insert('notes', 'outer', '{"body": "same key"}');
\echo :SQLSTATE
SELECT * FROM idemkey.insert('notes', 'outer', '{"body": "other key"}');
TABLE audit;

-- Views and rules
CREATE VIEW memos AS SELECT body AS memo FROM audit WHERE body <> 'hidden' WITH CHECK OPTION;
SELECT * FROM idemkey.insert('memos', 'view', '{"memo": "hidden"}');
SELECT * FROM idemkey.insert('memos', 'view', '{"memo": "shown"}');
CREATE TABLE ruled (body text);
CREATE RULE also_audit AS ON INSERT TO ruled DO ALSO (INSERT INTO audit VALUES (NEW.body); NOTIFY ruled);
SELECT * FROM idemkey.insert('ruled', 'also', '{"body": "ruled"}');
SELECT count(*) FROM audit WHERE body = 'ruled';
CREATE RULE discard AS ON INSERT TO ruled DO INSTEAD NOTHING;
SELECT * FROM idemkey.insert('ruled', 'instead', '{"body": "x"}');
SELECT * FROM idemkey.insert('ruled', 'instead', '{"body": "x"}', result_columns => '{}');

-- A deferred constraint takes the record down with the row.
CREATE TABLE deferred (n int UNIQUE DEFERRABLE INITIALLY DEFERRED);
INSERT INTO deferred VALUES (1);
SELECT * FROM idemkey.insert('deferred', 'deferred', '{"n": 1}');
SELECT * FROM idemkey.insert('deferred', 'deferred', '{"n": 2}');

-- A running statement survives being pushed out of the cache, which is bounded.
CREATE TABLE many (a int, b int, c int, d int, e int, f int, g int, h int, i int, j int, k int);
CREATE FUNCTION fill_cache() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM idemkey.insert('many', 'many-' || subset, jsonb_object_agg(chr(97 + bit), bit))
    FROM generate_series(1, 2047) AS subset, generate_series(0, 10) AS bit
    WHERE subset & (1 << bit) <> 0
    GROUP BY subset;
    RETURN NEW;
END $$;
CREATE TRIGGER fill_cache BEFORE INSERT ON deferred FOR EACH ROW EXECUTE FUNCTION fill_cache();
SELECT * FROM idemkey.insert('deferred', 'evicted', '{"n": 3}');
SELECT count(DISTINCT many) AS rows FROM many;
SELECT count(*) AS cached FROM pg_backend_memory_contexts
WHERE name = 'CachedPlanSource' AND ident LIKE 'INSERT INTO public.deferred%';

DROP VIEW memos;
DROP TABLE notes, ruled, audit, deferred, many;
DROP FUNCTION before_note, after_note, fill_cache;
TRUNCATE idemkey.ledger;
