-- from_header(), generate() and derive().

SELECT header, idemkey.from_header(header)
FROM (VALUES
    ('abc'), ('"abc"'), (E' \t"abc" '), ('"a\"b\\c"'), ('a"b'), ('nullable'),
    ('"8E03978E-40D5-43E8-BC93-6894A57F9324"')) AS headers (header);

SELECT idemkey.from_header(NULL);
SELECT idemkey.from_header('');
SELECT idemkey.from_header('""');
SELECT idemkey.from_header('" abc"');
SELECT idemkey.from_header('"abc');
SELECT idemkey.from_header('"abc\');
SELECT idemkey.from_header('"a\bc"');
SELECT idemkey.from_header('"abc", "def"');
SELECT idemkey.from_header('null');
SELECT idemkey.from_header('"undefined"');

-- Generated keys are distinct version 7 UUIDs, in order, that hold the time.
CREATE TABLE generated AS SELECT i, idemkey.generate() AS key FROM generate_series(1, 10000) AS i;
SELECT count(DISTINCT key) AS distinct_keys,
    array_agg(i ORDER BY key) = array_agg(i ORDER BY i) AS in_order,
    bool_and(key::text ~ '^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$') AS version_7,
    bool_and(abs(('x' || left(replace(key::text, '-', ''), 12))::bit(48)::bigint / 1000
        - extract(epoch FROM now())) < 3600) AS of_this_hour
FROM generated;
DROP TABLE generated;

SELECT idemkey.generate('pay_')::text ~ '^pay_[-0-9a-f]{36}$' AS prefixed;
SELECT idemkey.generate(NULL);
SELECT idemkey.generate(' pay');
SELECT idemkey.generate(repeat('p', 220));

-- Derived keys are sent to other systems, so their recipe is fixed.
SELECT idemkey.derive('pay_1', 'charge'),
    'pay_1:' || left(encode(sha256(
        '\x00000005'::bytea || 'pay_1' || '\x00000006' || 'charge'), 'hex'), 32) AS by_hand;
SELECT idemkey.derive('a', 'b:c') <> idemkey.derive('a:b', 'c') AS unambiguous,
    idemkey.derive('a', 'étape 1') <> idemkey.derive('a', 'étape 2') AS any_step,
    idemkey.derive('A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', 's')
        = idemkey.derive('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 's') AS any_case;
SELECT length(idemkey.derive(repeat('k', 255), repeat('s', 1000))::text),
    idemkey.derive(repeat('k', 254) || 'a', 's') <> idemkey.derive(repeat('k', 254) || 'b', 's')
        AS whole_parent_counts;
SELECT idemkey.derive(NULL, 'charge');
SELECT idemkey.derive('pay_1', NULL);

-- Parameters after a quoted key are checked and dropped.  A bare key has none.
SELECT header, idemkey.from_header(header) FROM (VALUES ('"abc";v=1'), ('"abc"; a;b=?0;*c=-1.5'),
    ('"a;b";s="x;\"]\\";t=text/plain;u=:aGk=: '), ('abc;v=1'),
    ('"abc";at=@1659578233;before=@-1'), ('"abc";d=%"";e=%"f%c3%bc;\ %22%e2%82%ac%f0%9f%9b%92"')) AS headers (header);
\set VERBOSITY sqlstate
SELECT format('SELECT idemkey.from_header(%L)', '"abc"' || tail)
FROM unnest(ARRAY[';', ';V=1', ';v=', ' ;v=1', ';v="open', ';v=1.2345', ';v=1, "def"', E';v=1\n',
    ';v=@', ';v=@1.5', ';v=%"%C3%BC"', ';v=%"100%"', ';v=%"%c3"', ';v=%"%c0%80"', ';v=%"%ed%a0%80"',
    ';v=%"%f4%90%80%80"', ';v=%"open']) AS tail \gexec
