-- A bad call gets a clear error, writes nothing and leaves its key free.

CREATE TABLE items (n int UNIQUE CHECK (n > 0), label varchar(3), doc jsonb);
INSERT INTO items VALUES (1);

SELECT * FROM idemkey.insert('items', NULL, '{}');
SELECT * FROM idemkey.insert('items', ''::text, '{}');
SELECT * FROM idemkey.insert('items', repeat('k', 256), '{}');
SELECT * FROM idemkey.insert('items', 'k', '{}', repeat('é', 128));
SELECT * FROM idemkey.insert(NULL, 'k', '{}');
SELECT * FROM idemkey.insert(0, 'k', '{}');

SELECT * FROM idemkey.insert('items', 'k', NULL);
SELECT * FROM idemkey.insert('items', 'k', 'null');
SELECT * FROM idemkey.insert('items', 'k', '[{"n": 2}]');
SELECT * FROM idemkey.insert('items', 'k', '"{\"n\": 2}"');

SELECT * FROM idemkey.insert('items', 'k', '{"N": 2}');
SELECT * FROM idemkey.insert('items', 'k', '{"": 2}');
SELECT * FROM idemkey.insert('items', 'k', '{"ctid": "(0,1)"}');
SELECT * FROM idemkey.insert('items', 'k', '{"n\") VALUES (5) --": 2}');
SELECT * FROM idemkey.insert('items', 'k', '{}', result_columns => '{n,m}');
SELECT * FROM idemkey.insert('items', 'k', '{}', result_columns => '{n,NULL}');

SELECT * FROM idemkey.insert('items', 'k', '{"n": "two"}');
SELECT * FROM idemkey.insert('items', 'k', '{"n": 2.5}');
SELECT * FROM idemkey.insert('items', 'k', '{"n": true}');
SELECT * FROM idemkey.insert('items', 'k', '{"n": [2]}');
SELECT * FROM idemkey.insert('items', 'k', '{"n": 3000000000}');
SELECT * FROM idemkey.insert('items', 'k', '{"label": "long"}');
SELECT * FROM idemkey.insert('items', 'k', '{"n": 0}');
SELECT * FROM idemkey.insert('items', 'k', '{"n": 1}');

-- Limits
CREATE FUNCTION nested(levels int) RETURNS jsonb LANGUAGE sql
    RETURN ('{"doc": ' || repeat('[', levels - 1) || repeat(']', levels - 1) || '}')::jsonb;
SELECT * FROM idemkey.insert('items', 'k', nested(201));
\echo :SQLSTATE
SELECT * FROM idemkey.insert('items', 'k', '{}', identity => nested(201));
SELECT * FROM idemkey.insert('items', 'k', jsonb_build_object('doc', repeat('x', 16 * 1024 * 1024)));
\echo :SQLSTATE
ALTER TABLE items ALTER doc SET DEFAULT nested(200);
SELECT * FROM idemkey.insert('items', 'k', '{}');
ALTER TABLE items ALTER doc SET DEFAULT to_jsonb(repeat('x', 2000));
SET idemkey.max_size = '1kB';
SELECT * FROM idemkey.insert('items', 'k', '{}');
RESET idemkey.max_size;

BEGIN READ ONLY;
SELECT * FROM idemkey.insert('items', 'k', '{}');
ROLLBACK;

SELECT count(*) AS rows, (SELECT count(*) FROM idemkey.ledger) AS records FROM items;
SELECT result = nested(200) || '{"n": null, "label": null}' AS whole, replayed
FROM idemkey.insert('items', 'k', nested(200));

-- A name is not cut down to one that exists.
CREATE TABLE wide (a23456789012345678901234567890123456789012345678901234567890123 int);
SELECT * FROM idemkey.insert('wide', 'w', '{"a234567890123456789012345678901234567890123456789012345678901234": 1}');

-- Damaged bytes in the ledger are an error, not a crash.
DO $$
DECLARE
    saved bytea := (SELECT result FROM idemkey.ledger);
    damaged bytea;
    outcomes int := 0;
BEGIN
    PERFORM setseed(0.5);
    FOR i IN 1 .. 2000 LOOP
        damaged := set_byte(substr(saved, 1, 20 + i % 200), floor(random() * 20)::int, floor(random() * 256)::int);
        UPDATE idemkey.ledger SET result = damaged;
        BEGIN
            PERFORM idemkey.status('k');
        EXCEPTION WHEN data_corrupted OR data_exception OR protocol_violation THEN
            outcomes := outcomes + 1;
        END;
    END LOOP;
    ASSERT outcomes > 1900;
END $$;

DROP TABLE items, wide;
DROP FUNCTION nested;
TRUNCATE idemkey.ledger;
