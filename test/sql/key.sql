-- The idemkey type: input, output, casts, order and indexes.

SELECT 'order-1'::idemkey, 'a b'::idemkey, '~!'::idemkey;
SELECT length(repeat('k', 255)::idemkey::text);

SELECT ''::idemkey;
SELECT ' a'::idemkey;
SELECT 'a '::idemkey;
SELECT E'a\tb'::text::idemkey;
SELECT E'a\n'::text::idemkey;
SELECT 'café'::text::idemkey;
SELECT repeat('k', 256)::idemkey;

-- A hyphenated UUID is one key in any case.  Its other spellings are not.
SELECT 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'::idemkey AS printed,
    'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'::idemkey
        = 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11' AS same;
SELECT 'Key'::idemkey = 'key' AS same_word,
    'A0EEBC999C0B4EF8BB6D6BB9BD380A11'::idemkey
        = 'a0eebc999c0b4ef8bb6d6bb9bd380a11' AS same_without_hyphens,
    'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A1G'::idemkey AS nearly_a_uuid;

CREATE TABLE keys (key idemkey PRIMARY KEY);
INSERT INTO keys VALUES ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid);
SELECT pg_column_size(key), key::uuid, key::text, key::varchar FROM keys;
SELECT 'order-1'::idemkey::uuid;
SELECT idemkey.key_send(key) = convert_to(key::text, 'UTF8') AS sent_as_text FROM keys;

-- Text, varchar and untyped values need no cast.
PREPARE by_text(text) AS SELECT count(*) FROM keys WHERE key = $1;
PREPARE by_varchar(varchar) AS SELECT count(*) FROM keys WHERE key = $1;
PREPARE by_untyped AS SELECT count(*) FROM keys WHERE key = $1;
EXECUTE by_text('A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11');
EXECUTE by_varchar('A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11');
EXECUTE by_untyped('A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11');

-- Other queries resolve as they do without the extension.
SELECT ' a' < 'b' AS literals, ''::text = ''::varchar AS mixed, ''::varchar <> ' ' AS varchars;
\set VERBOSITY sqlstate
SELECT gen_random_uuid() = 'a'::text;
\set VERBOSITY default

-- UUIDs and keys that resemble them sort together, as their text does.
INSERT INTO keys
SELECT DISTINCT k FROM generate_series(1, 2000) AS i,
    LATERAL (SELECT md5(i::text)::uuid::text) AS u (uuid),
    unnest(ARRAY[uuid, left(uuid, i % 36 + 1), upper(left(uuid, 35)), uuid || 'x']) AS k;
SELECT array_agg(key::text ORDER BY key) = array_agg(key::text ORDER BY key::text COLLATE "C")
    AS in_text_order
FROM keys;
SELECT count(*) AS pairs,
    count(*) FILTER (WHERE (a < b, a <= b, a = b, a <> b, a >= b, a > b)
        <> (x < y, x <= y, x = y, x <> y, x >= y, x > y)) AS disagreements
FROM (SELECT key, key::text COLLATE "C" FROM keys ORDER BY 2 LIMIT 200) AS l (a, x),
    (SELECT key, key::text COLLATE "C" FROM keys ORDER BY 2 LIMIT 200) AS r (b, y);

SET enable_seqscan = off;
SET enable_bitmapscan = off;
EXPLAIN (COSTS OFF) SELECT * FROM keys WHERE key = 'c4ca4238-a0b9-2382-0dcc-509a6f75849b'::text;
ALTER TABLE keys DROP CONSTRAINT keys_pkey;
CREATE INDEX keys_hash ON keys USING hash (key);
EXPLAIN (COSTS OFF) SELECT * FROM keys WHERE key = 'C4CA4238-A0B9-2382-0DCC-509A6F75849B';
SELECT * FROM keys WHERE key = 'C4CA4238-A0B9-2382-0DCC-509A6F75849B';
RESET ALL;

SELECT bool_and(idemkey.key_hash(key)::bit(32) = idemkey.key_hash_extended(key, 0)::bit(32))
    AS extended_hash_agrees
FROM keys;
CREATE TABLE hashed (key idemkey) PARTITION BY HASH (key);
CREATE TABLE hashed_0 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE hashed_1 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO hashed TABLE keys;
SELECT count(DISTINCT tableoid) AS partitions_used FROM hashed;
SELECT opcname, amvalidate(oid) FROM pg_opclass WHERE opcintype = 'idemkey'::regtype;

-- Soft errors, where the server has them.
DO $$
BEGIN
    IF current_setting('server_version_num')::int >= 160000 AND to_regproc('idemkey.key_in') IS NOT NULL THEN
        ASSERT pg_input_is_valid('a', 'idemkey');
        ASSERT (pg_input_error_info(' a', 'idemkey')).sql_error_code = '22P02';
        ASSERT (pg_input_error_info(repeat('a', 256), 'idemkey')).sql_error_code = '22001';
    END IF;
END $$;

DROP TABLE keys, hashed;
