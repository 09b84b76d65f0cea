-- claim() and complete().

CREATE TABLE transfers (amount int);

BEGIN;
SELECT * FROM idemkey.claim('transfer', 't-1', '{"amount": 5}');
SELECT state, expires_at FROM idemkey.status('t-1');
INSERT INTO transfers VALUES (5), (-5);
SELECT idemkey.complete('t-1', '{"status": 201}');
SELECT * FROM idemkey.claim('transfer', 't-1', '{"amount": 5}');
COMMIT;
SELECT * FROM idemkey.claim('transfer', 't-1', '{"amount": 5}');
SELECT * FROM idemkey.claim('transfer', 't-1', '{"amount": 6}');
SELECT * FROM idemkey.cancel('t-1');

-- Results that look like nothing replay as themselves.
CREATE TABLE falsy (key text, result jsonb);
INSERT INTO falsy VALUES ('absent', NULL), ('null', 'null'), ('false', 'false'), ('zero', '0'),
    ('string', '""'), ('array', '[]'), ('object', '{}');
SELECT key, c.replayed, idemkey.complete(key, falsy.result)
FROM falsy, idemkey.claim('falsy', key, 'null') AS c;
SELECT key, c.*, c.result IS NOT DISTINCT FROM falsy.result AS same
FROM falsy, idemkey.claim('falsy', key, 'null') AS c;

-- An open claim cannot commit.
SELECT * FROM idemkey.claim('transfer', 'open', '{}');
\echo :SQLSTATE
BEGIN;
SELECT * FROM idemkey.claim('transfer', 'open', '{}');
SELECT * FROM idemkey.claim('transfer', 'closed', '{}');
SELECT idemkey.complete('closed', '1');
INSERT INTO transfers VALUES (1);
COMMIT;

-- Nor can one whose completion was undone, unless it is completed again.
BEGIN;
SELECT * FROM idemkey.claim('transfer', 'undone', '{}');
SAVEPOINT a;
SELECT idemkey.complete('undone', '1');
ROLLBACK TO a;
COMMIT;
BEGIN;
SELECT * FROM idemkey.claim('transfer', 'undone', '{}');
SAVEPOINT a;
SAVEPOINT b;
SELECT idemkey.complete('undone', '1');
RELEASE b;
ROLLBACK TO a;
SELECT idemkey.complete('undone', '2');
COMMIT;

-- A claim goes with its savepoint's rollback, and survives its release.
BEGIN;
SAVEPOINT a;
SELECT * FROM idemkey.claim('transfer', 'dropped', '{}');
ROLLBACK TO a;
SAVEPOINT b;
SAVEPOINT c;
SELECT * FROM idemkey.claim('transfer', 'kept', '{}');
RELEASE b;
SAVEPOINT d;
SELECT 1 / 0;
ROLLBACK TO d;
SELECT idemkey.complete('kept', '3');
COMMIT;
BEGIN;
SAVEPOINT a;
SELECT * FROM idemkey.claim('transfer', 'released', '{}');
RELEASE a;
COMMIT;

-- A key that is claimed is in flight.  Only its own claim can be completed.
\set ON_ERROR_ROLLBACK on
\set VERBOSITY terse
BEGIN;
SELECT * FROM idemkey.claim('transfer', 'busy', '{}', 'acme');
SELECT * FROM idemkey.claim('transfer', 'busy', '{}', 'acme');
SELECT * FROM idemkey.insert('transfers', 'busy', '{}', 'acme');
SELECT * FROM idemkey.cancel('busy', 'acme');
SELECT idemkey.complete('busy', '4');
SELECT idemkey.complete('t-1', '4');
SELECT idemkey.complete('busy', '4', 'acme');
SELECT idemkey.complete('busy', '5', 'acme');
COMMIT;
SELECT idemkey.complete('unclaimed', '1');
\echo :SQLSTATE
SELECT * FROM idemkey.claim('transfer', 'k', NULL);

-- A procedure's COMMIT is checked too.
DO $$ BEGIN PERFORM idemkey.claim('transfer', 'procedure', '{}'); COMMIT; END $$;

SELECT scope, key, state, result FROM idemkey.records WHERE operation = 'transfer' ORDER BY key;
TABLE transfers;

-- Any nesting of savepoints: open claims are counted as the ledger has them.
CREATE FUNCTION wander(depth int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    chosen text;
BEGIN
    FOR step IN 1..3 LOOP
        chosen := 'w' || floor(random() * 4);
        IF random() < 0.4 AND depth < 4 THEN
            BEGIN
                PERFORM wander(depth + 1);
                PERFORM 1 / (random() < 0.5)::int;
            EXCEPTION WHEN division_by_zero THEN
            END;
        ELSIF (SELECT state FROM idemkey.status(chosen)) = 'claimed' THEN
            PERFORM idemkey.complete(chosen, '1');
        ELSE
            PERFORM idemkey.claim('wander', chosen, '{}');
        END IF;
    END LOOP;
END $$;
CREATE PROCEDURE wander_often() LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setseed(0.5);
    FOR round IN 1..300 LOOP
        PERFORM wander(0);
        PERFORM idemkey.complete(key, '1') FROM idemkey.records WHERE state = 'claimed';
        COMMIT;
        DELETE FROM idemkey.ledger;
    END LOOP;
    PERFORM idemkey.claim('wander', 'last', '{}');
END $$;
CALL wander_often();

DROP ROUTINE wander, wander_often;
DROP TABLE transfers, falsy;
TRUNCATE idemkey.ledger;
