-- Values go in as a plain INSERT takes them, and come out as to_jsonb() does.

CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE TYPE place AS (x int, name text);
CREATE DOMAIN code AS varchar(3) NOT NULL DEFAULT 'EUR' CHECK (VALUE = upper(VALUE));
CREATE DOMAIN pair AS int[] CHECK (cardinality(VALUE) = 2);
CREATE TABLE things (
    flag bool, small int2, big int8, exact numeric(30, 2), odd numeric, inexact float8,
    fixed char(4), bytes bytea, id uuid, key idemkey, day date, local timestamp,
    moment timestamptz, span interval, period tstzrange, mood mood, moods mood[], grid int[],
    place place, places place[], code code, pair pair, doc json, docb jsonb, docs jsonb[],
    twice int8 GENERATED ALWAYS AS (small * 2) STORED
);

SET TimeZone = 'Asia/Tokyo';
SET DateStyle = 'German';
SET IntervalStyle = 'postgres_verbose';
SET extra_float_digits = -5;
SET bytea_output = 'escape';
SELECT result AS first FROM idemkey.insert('things', 'full', '{
    "flag": true, "small": 7.0, "big": 9007199254740993, "exact": 12345678901234567890.125,
    "odd": "NaN", "inexact": 0.30000000000000004, "fixed": "ab", "bytes": "\\x00ff",
    "id": "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "key": "k", "day": "0044-03-15 BC",
    "local": "infinity", "moment": "2026-03-01 09:00:00.5", "span": "1 day 2 hours",
    "period": "[2026-03-01 09:00,)", "mood": "calm", "moods": "{cross}", "grid": [[1, 2], [3, null]],
    "place": {"x": 1, "name": "a \"b\""}, "places": [{"x": 2}], "pair": [1, 2],
    "doc": "text", "docb": {"a": [1.50]}, "docs": [{"a": 1}, 2]
}') \gset
SELECT current_setting('TimeZone') AS zone, current_setting('extra_float_digits') AS digits;
RESET ALL;

SELECT key AS column, value FROM jsonb_each(:'first') ORDER BY key COLLATE "C";
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'iso_8601';
SELECT to_jsonb(things) = :'first' AS as_to_jsonb,
    jsonb_populate_record(NULL::things, :'first')::text = things::text AS typed_again
FROM things;
RESET ALL;
SELECT result::text = :'first' AS saved_exactly FROM idemkey.status('full');

-- Absent is the default, and null is null.
SELECT result FROM idemkey.insert('things', 'absent', '{}', result_columns => '{code}');
SELECT result FROM idemkey.insert('things', 'null', '{"docb": null}', result_columns => '{docb}');
SELECT count(*) FILTER (WHERE docb IS NULL) AS sql_nulls FROM things;

SELECT * FROM idemkey.insert('things', 'bad', '{"code": null}');
SELECT * FROM idemkey.insert('things', 'bad', '{"code": "eur"}');
SELECT * FROM idemkey.insert('things', 'bad', '{"code": "EURO"}');
SELECT * FROM idemkey.insert('things', 'bad', '{"pair": [1]}');
SELECT * FROM idemkey.insert('things', 'bad', '{"mood": "glad"}');
SELECT * FROM idemkey.insert('things', 'bad', '{"grid": 1}');
SELECT * FROM idemkey.insert('things', 'bad', '{"place": {"x": 1, "nmae": "a"}}');
SELECT * FROM idemkey.insert('things', 'bad', '{"places": [{"x": 1}, {"y": 2}]}');
SELECT * FROM idemkey.insert('things', 'bad', '{"twice": 2}');

-- A cached statement follows a domain's constraints.
ALTER DOMAIN code ADD CHECK (VALUE <> 'XXX');
SELECT * FROM idemkey.insert('things', 'bad', '{"code": "XXX"}');

DROP TABLE things;
DROP TYPE mood, place, code, pair;
TRUNCATE idemkey.ledger;
