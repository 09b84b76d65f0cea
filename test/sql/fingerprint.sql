-- Fingerprints are stored, so these vectors can never change.  Each is checked
-- against its encoding, written out from the description in fingerprint.c.
SELECT request, idemkey.fingerprint(request),
    idemkey.fingerprint(request) = '\x01' || substr(sha256('r' || decode(encoding, 'hex')), 1, 16)
        AS as_described
FROM (VALUES
    ('null'::jsonb, '7a'),
    ('true', '74'),
    ('false', '66'),
    ('0', '2b 0000 0000'),
    ('-12345.50', '2d 0001 0003 0001 0929 1388'),
    ('"é"', '73 00000002 c3a9'),
    ('[]', '5b 00000000'),
    ('{}', '7b 00000000'),
    ('{"aa": [1], "b": null}',
        '7b 00000002 00000001 62 7a 00000002 6161 5b 00000001 2b 0000 0001 0001')
) AS vectors (request, encoding);

SELECT a, b, idemkey.fingerprint(a::jsonb) = idemkey.fingerprint(b::jsonb) AS same
FROM (VALUES
    ('{"a":1,"b":2}', '{ "b": 2, "a": 1 }'),
    ('1', '1.000'),
    ('100', '1e2'),
    ('0', '-0.0'),
    ('"\u00e9"', '"é"'),
    ('[1,2]', '[2,1]'),
    ('1', '"1"'),
    ('1', '[1]'),
    ('{"a":null}', '{}'),
    ('["ab","c"]', '["a","bc"]'),
    ('[[1],2]', '[[1,2]]'),
    ('9007199254740992', '9007199254740993')
) AS pairs (a, b);

-- Random documents, from so few parts that many are equal but spelled apart.
CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql
    AS $$ SELECT choices[1 + floor(random() * cardinality(choices))::int] $$;

CREATE FUNCTION random_json(depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    kind text := CASE WHEN depth > 0 THEN pick('scalar', 'array', 'object') ELSE 'scalar' END;
    parts text[] := '{}';
BEGIN
    IF kind = 'scalar' THEN
        RETURN pick('null', 'true', 'false', '0', '-0.0', '1', '1.0', '10e-1', '-1', '10000',
            '1e4', '0.0001', '1e-4', '""', '"1"', '"a"', '"é"', '"\u00e9"', '"null"');
    END IF;
    FOR i IN 1 .. floor(random() * 4) LOOP
        parts := parts || (CASE kind WHEN 'object' THEN pick('"":', '"a":', '"b" :', '"é":') ELSE '' END
            || random_json(depth - 1));
    END LOOP;
    RETURN format(CASE kind WHEN 'array' THEN '[%s]' ELSE '{%s}' END, array_to_string(parts, ','));
END $$;

SELECT setseed(0.25);
CREATE TABLE documents AS
SELECT spelling, spelling::jsonb AS document, idemkey.fingerprint(spelling::jsonb)
FROM (SELECT random_json(i % 4) FROM generate_series(1, 20000) AS i) AS made (spelling);

SELECT count(DISTINCT document) = count(DISTINCT (document, fingerprint)) AS equal_requests_agree,
    count(DISTINCT fingerprint) = count(DISTINCT (document, fingerprint)) AS unequal_requests_differ,
    count(DISTINCT document) > 3000 AS many_values,
    count(DISTINCT spelling) - count(DISTINCT document) > 500 AS many_respellings
FROM documents;

-- The same documents come back from the ledger exactly as they were saved.
INSERT INTO documents (document) VALUES
    ('9999999999999999'), ('-10000000000000000'), ('1e40'), ('1e-40'), ('0.10'), ('"2026-01-01T00:00"'),
    ('"12 3"'), ('"123"'), (to_jsonb(repeat('x', 100000))), (to_jsonb(repeat('1', 100001)));
CREATE TABLE copies (document jsonb);
SELECT count(*) AS saved, count(*) FILTER (WHERE NOT retry.replayed
    OR (retry.result -> 'document')::text <> document::text) AS changed
FROM (SELECT row_number() OVER () AS n, document FROM documents) AS numbered,
    LATERAL (SELECT jsonb_build_object('document', document)) AS made (request),
    idemkey.insert('copies', 'copy-' || n, request) AS first,
    idemkey.insert('copies', 'copy-' || n, first.result) AS retry;

DROP TABLE documents, copies;
DROP FUNCTION pick, random_json;
TRUNCATE idemkey.ledger;
