-- The functions that serve the adapters
\set VERBOSITY sqlstate
CREATE TABLE notes (n int);

-- claim_nowait() is a claim, and leaves idemkey.nowait as it found it.
BEGIN;
SELECT * FROM idemkey.claim_nowait('note', 'k', '1', 'tenant');
SELECT current_setting('idemkey.nowait', true) = 'on' AS is_on;
SELECT idemkey.complete('k', '"saved"', 'tenant');
COMMIT;
BEGIN;
SET LOCAL idemkey.nowait = on;
SELECT * FROM idemkey.claim_nowait('note', 'k', '1', 'tenant');
SELECT current_setting('idemkey.nowait', true) = 'on' AS is_on;
COMMIT;
SELECT * FROM idemkey.claim_nowait('note', 'k', '2', 'tenant');
SELECT * FROM idemkey.claim_nowait('note', 'not completed', '1');

-- It gives no more access than claim() does.
BEGIN;
CREATE ROLE regress_stranger;
SELECT idemkey.set_access('public', 'none');
SET LOCAL ROLE regress_stranger;
SELECT * FROM idemkey.claim_nowait('note', 'other', '1');
ROLLBACK;

-- forbid_writes() lasts until its savepoint ends, either way.
BEGIN;
SAVEPOINT s;
SELECT idemkey.forbid_writes();
INSERT INTO notes VALUES (1);
ROLLBACK TO s;
SELECT idemkey.forbid_writes();
RELEASE s;
INSERT INTO notes VALUES (2);
COMMIT;
INSERT INTO notes VALUES (3);
TABLE notes;

DROP TABLE notes;
TRUNCATE idemkey.ledger;
