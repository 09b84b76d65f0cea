-- execute().

CREATE TABLE accounts (id int PRIMARY KEY, balance bigint, tags text[]);
INSERT INTO accounts VALUES (1, 100), (2, 0);
\set credit '''UPDATE accounts SET balance = balance + $1 WHERE id = $2 RETURNING balance'''

-- A redelivery applies once, however its numbers are spelled.
SELECT * FROM idemkey.execute('credit', 'm-1', :credit, '[25, 1]');
SELECT * FROM idemkey.execute('credit', 'm-1', :credit, '[25.0, 1e0]');
SELECT * FROM idemkey.execute('credit', 'm-2', :credit, '[25, 1]');

-- Other arguments, text or operation are another request.
SELECT * FROM idemkey.execute('credit', 'm-1', :credit, '[1, 25]');
SELECT * FROM idemkey.execute('credit', 'm-1', :credit || ' ', '[25, 1]');
SELECT * FROM idemkey.execute('debit', 'm-1', :credit, '[25, 1]');
TABLE accounts ORDER BY id;

-- So is the same text when it means another table, whose types may differ.
CREATE SCHEMA tenant;
CREATE TABLE tenant.accounts (id text, balance numeric);
INSERT INTO tenant.accounts VALUES ('1', 0);
SET search_path = tenant, public;
SELECT * FROM idemkey.execute('credit', 'm-1', :credit, '[25, 1]');
SELECT * FROM idemkey.execute('credit', 'm-3', :credit, '[0.5, "1"]');
RESET search_path;
SELECT * FROM idemkey.execute('credit', 'm-1', :credit, '[25, 1]');

-- An identity stands in for statement and arguments.
SELECT * FROM idemkey.execute('credit', 'm-4', :credit, '[1, 2]', identity => '{"event": 4}');
SELECT * FROM idemkey.execute('credit', 'm-4', 'SELECT renamed FROM gone', identity => '{"event": 4}');
SELECT * FROM idemkey.execute('credit', 'm-4', :credit, '[1, 2]', identity => '{"event": 5}');

-- Results that look like nothing replay as themselves.
CREATE TABLE falsy (statement text);
INSERT INTO falsy VALUES ('SELECT NULL AS v'), ('SELECT false AS v'), ('SELECT 0 AS v'),
    ('SELECT'), ('SELECT 1 WHERE false'), ('DELETE FROM accounts WHERE id = 3');
SELECT statement, e.* FROM falsy, idemkey.execute('falsy', statement, statement) AS e;
INSERT INTO accounts VALUES (3, 0);
SELECT statement, e.* FROM falsy, idemkey.execute('falsy', statement, statement) AS e;

-- Each kind of statement, and of argument
SELECT * FROM idemkey.execute('kinds', 'insert',
    'INSERT INTO accounts VALUES ($1, $2, $3), (5, 5, NULL) RETURNING *;', '[4, null, ["a", "b"]]');
SELECT * FROM idemkey.execute('kinds', 'with',
    'WITH gone AS (DELETE FROM accounts WHERE id = ANY ($1) RETURNING id) SELECT sum(id) FROM gone',
    '[[3, 4, 5]]');
SELECT * FROM idemkey.execute('kinds', 'select',
    'SELECT $1 AS text, $2::jsonb AS doc, $3::timestamptz AS at, $4::bigint AS big',
    '["''); DROP TABLE accounts; --", {"a": [1]}, "2030-01-01 12:00+02", "9007199254740993"]');
SELECT CASE WHEN current_setting('server_version_num')::int >= 150000 THEN
    'MERGE INTO accounts USING (SELECT $1::int) AS s (n) ON id = n WHEN MATCHED THEN UPDATE SET balance = balance + 7'
    ELSE 'UPDATE accounts SET balance = balance + 7 WHERE id = $1' END AS merge \gset
SELECT e.* FROM generate_series(1, 2) AS n, idemkey.execute('kinds', 'merge' || n * 0, :'merge', '[2]') AS e;
TABLE accounts ORDER BY id;

-- Parameter types follow the table.
ALTER TABLE accounts ALTER balance TYPE numeric;
SELECT * FROM idemkey.execute('credit', 'm-5', :credit, '[0.25, 2]');

-- Each of these writes nothing and leaves the key free.
SELECT * FROM idemkey.execute('credit', 'k', :credit, '[5, 9]', expect_rows => 1);
SELECT * FROM idemkey.execute('credit', 'k', 'UPDATE accounts SET balance = 0', expect_rows => 1);
SELECT * FROM idemkey.execute('credit', 'k', :credit, '[5]');
SELECT * FROM idemkey.execute('credit', 'k', :credit, '[5, 1, 1]');
SELECT * FROM idemkey.execute('credit', 'k', :credit, '[5, "one"]');
SELECT * FROM idemkey.execute('credit', 'k', :credit, '{"1": 5}');
SELECT * FROM idemkey.execute('credit', 'k', :credit, '"[5, 1]"');
SELECT * FROM idemkey.execute('credit', 'k', 'SELECT $2::int', '[1, 2]');
SELECT * FROM idemkey.execute('credit', 'k', 'SELECT 1; SELECT 2');
SELECT * FROM idemkey.execute('credit', 'k', '-- nothing');
SELECT * FROM idemkey.execute('credit', 'k', 'SELEC 1');
SELECT * FROM idemkey.execute('credit', 'k', 'TRUNCATE accounts');
SELECT * FROM idemkey.execute('credit', 'k', 'COMMIT');
SELECT * FROM idemkey.execute('credit', 'k', 'SELECT 1 INTO made');
SELECT * FROM idemkey.execute('credit', 'k', 'SELECT 1 INTO made UNION SELECT 2');
SELECT * FROM idemkey.execute('credit', 'k', NULL);
SELECT * FROM idemkey.execute('credit', NULL, 'SELECT');
SELECT * FROM idemkey.execute(NULL, 'k', 'SELECT');
SELECT * FROM idemkey.execute('', 'k', 'SELECT');
SELECT * FROM idemkey.execute(repeat('o', 256), 'k', 'SELECT');
SELECT * FROM idemkey.execute('credit', 'k', $$SELECT idemkey.execute('credit', 'k', 'SELECT')$$);
CREATE UNLOGGED TABLE scratch (n int);
SELECT * FROM idemkey.execute('credit', 'k', 'WITH w AS (INSERT INTO scratch VALUES (1)) SELECT');
SET idemkey.max_size = '1kB';
SELECT * FROM idemkey.execute('credit', 'k', 'SELECT generate_series(1, 1000000000)');
RESET idemkey.max_size;
SELECT * FROM idemkey.execute('credit', 'k', :credit, '[5, 1]', expect_rows => 1);

DROP TABLE accounts, tenant.accounts, falsy, scratch;
DROP SCHEMA tenant;
TRUNCATE idemkey.ledger;
