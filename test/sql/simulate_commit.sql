-- simulate_commit() ends a request inside a test's transaction.
\pset format unaligned
\pset tuples_only on
\set VERBOSITY sqlstate
\set ON_ERROR_ROLLBACK on
BEGIN;
CREATE TABLE guarded (n int);
SELECT idemkey.protect('guarded');

SELECT replayed FROM idemkey.claim('checkout', 'simulated', '1');
SELECT idemkey.simulate_commit();
INSERT INTO guarded VALUES (1);
SELECT idemkey.complete('simulated', '1');
SELECT idemkey.simulate_commit();
INSERT INTO guarded VALUES (2);

SELECT action FROM idemkey.start('charge', 'simulated-effect', '1', in_transaction => true);
SELECT idemkey.succeed('simulated-effect', 1);
INSERT INTO guarded VALUES (3);
SELECT idemkey.simulate_commit();
INSERT INTO guarded VALUES (4);

SELECT idemkey.allow_unkeyed('guarded');
INSERT INTO guarded VALUES (5);
SELECT idemkey.simulate_commit();
INSERT INTO guarded VALUES (6);

-- Only the odd rows were let in.
TABLE guarded;
ROLLBACK;
