-- A record with a version 2 fingerprint replays.  Each is planted from its text,
-- written out from the description in fingerprint.c.
\set SHOW_CONTEXT never
CREATE PROCEDURE plant(planted text, message text) LANGUAGE sql AS $$
    UPDATE idemkey.ledger
    SET fingerprint = '\x02' || substr(sha256(convert_to(message, 'UTF8')), 1, 16)
    WHERE key::text = planted
$$;
CREATE TABLE notes (amount numeric, body text);

-- insert and insert_many.  A mismatch names no fields, since there are no tags.
SELECT replayed FROM idemkey.insert('notes', 'row', '{"amount": 1.50, "body": "é 1.50"}');
CALL plant('row', 'r{"body": "é 1.50", "amount": 1.5}');
SELECT * FROM idemkey.insert('notes', 'row', '{"amount": 1.500, "body": "é 1.50"}');
SELECT * FROM idemkey.insert('notes', 'row', '{"amount": 1.50, "body": "é 1.5"}');
SELECT * FROM idemkey.insert_many('notes', '[
    {"key": "row", "request": {"amount": 1.5, "body": "é 1.50"}},
    {"key": "row", "request": {"amount": 15, "body": "é 1.50"}}]', skip_refused => true);

-- The kind counts.
CALL plant('row', 's{"body": "é 1.50", "amount": 1.5}');
SELECT * FROM idemkey.insert('notes', 'row', '{"amount": 1.50, "body": "é 1.50"}');

-- Identities
SELECT replayed FROM idemkey.insert('notes', 'identity', '{"amount": 1}', identity => '7.0');
CALL plant('identity', 'r7');
SELECT * FROM idemkey.insert('notes', 'identity', '{"amount": 2}', identity => '7.00');
SELECT * FROM idemkey.insert('notes', 'identity', '{"amount": 1}', identity => '70');
SELECT replayed FROM idemkey.execute('note', 'named', 'SELECT 1', identity => '"a"');
CALL plant('named', 'r"a"');
SELECT * FROM idemkey.execute('note', 'named', 'SELECT 2', identity => '"a"');
SELECT * FROM idemkey.execute('note', 'named', 'SELECT 1', identity => '"b"');

-- execute.  The form of 0.1.0, which leaves out functions, has no version 2.
CREATE FUNCTION twice(numeric) RETURNS numeric LANGUAGE sql RETURN 2 * $1;
\set statement 'INSERT INTO notes VALUES (twice($1))'
SELECT replayed FROM idemkey.execute('note', 'statement', :'statement', '[2.0]');
CALL plant('statement',
    's["' || :'statement' || '", [2], "public", "notes", ["function", "public", "twice"]]');
SELECT * FROM idemkey.execute('note', 'statement', :'statement', '[2.00]');
SELECT * FROM idemkey.execute('note', 'statement', :'statement', '[20]');
CALL plant('statement', 's["' || :'statement' || '", [2], "public", "notes"]');
SELECT * FROM idemkey.execute('note', 'statement', :'statement', '[2.0]');

-- start and enqueue
SELECT action FROM idemkey.start('charge', 'started', '{"cents": 100.0}');
SELECT idemkey.succeed('started', 1, '"paid"');
CALL plant('started', 'r{"cents": 100}');
SELECT action, result FROM idemkey.start('charge', 'started', '{"cents": 100.0}');
SELECT action, result FROM idemkey.start('charge', 'started', '{"cents": 1}');
SELECT * FROM idemkey.enqueue('mail', 'queued', '{"to": 0.10}');
CALL plant('queued', 'r{"to": 0.1}');
SELECT * FROM idemkey.enqueue('mail', 'queued', '{"to": 0.10}');
SELECT * FROM idemkey.enqueue('mail', 'queued', '{"to": 0.01}');

-- claim, with numbers and with strings that look like them
CREATE FUNCTION replays(key text, request jsonb, trimmed text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM idemkey.claim('work', key::idemkey, request);
    PERFORM idemkey.complete(key::idemkey, 'true');
    CALL plant(key, 'r' || trimmed);
    RETURN (SELECT replayed FROM idemkey.claim('work', key::idemkey, request));
END $$;
SELECT request, replays(md5(trimmed), request, trimmed)
FROM (VALUES
    ('null'::jsonb, 'null'),
    ('0.00', '0'),
    ('[-0.0, 100, 100.00, 1e3, 1.0e-3, -10.010, 0.5]', '[0, 100, 100, 1000, 0.001, -10.01, 0.5]'),
    ('{"1.0": {"b": [2.0], "aa": {}}, "": 3.10}', '{"": 3.1, "1.0": {"b": [2], "aa": {}}}'),
    ('["\"1.0", 1.0, "\\", 2.0, "\\\"3.0", "\n4.0."]', '["\"1.0", 1, "\\", 2, "\\\"3.0", "\n4.0."]')
) AS vectors (request, trimmed);
SELECT * FROM idemkey.claim('work', md5('0')::idemkey, '0.01');

SELECT count(*) FROM notes;

DROP TABLE notes;
DROP ROUTINE plant, replays, twice;
TRUNCATE idemkey.ledger, idemkey.progress, idemkey.outbox;
