-- A policy must not stop applying, or fail to apply, in silence.
\set VERBOSITY terse
SET IntervalStyle = postgres;

CREATE SCHEMA shop;
CREATE SCHEMA archive;
CREATE TABLE shop.pay (n int);

-- A name that is meant for a table and misses it gets a warning.
SELECT idemkey.set_policy(operation) FROM unnest('{shop.pya, shpo.pay, archive.pay, Shop.Pay, pay}'::text[]) AS operation;
SELECT count(idemkey.set_policy(operation)) FROM unnest('{shop.pay, billing.charge, shop, *}'::text[]) AS operation;
TRUNCATE idemkey.policy;

-- The policy follows the table, and stays with the old name too.
SELECT idemkey.set_policy('shop.pay', retention => '1 year', require_scope => true, frozen => true);
ALTER TABLE shop.pay RENAME TO "Payments";
SELECT replayed FROM idemkey.insert('shop."Payments"', 'k-1', '{}');
ALTER TABLE shop."Payments" SET SCHEMA archive;
ALTER SCHEMA archive RENAME TO attic;
SET search_path = attic, public;
ALTER INDEX "Payments" RENAME TO paid;
RESET search_path;
SELECT operation, retention, frozen FROM idemkey.policies ORDER BY 1;

-- A view is followed.  A column, a missing table and a command that fails are not.
TRUNCATE idemkey.policy;
CREATE VIEW shop.recent AS TABLE attic.paid;
SELECT idemkey.set_policy('shop.recent', retention => '2 days'), idemkey.set_policy('attic.paid', retention => '3 days');
ALTER VIEW shop.recent RENAME TO latest;
ALTER TABLE attic.paid RENAME n TO amount;
ALTER TABLE IF EXISTS attic.gone RENAME TO back;
ALTER TABLE attic.paid SET SCHEMA nowhere;

-- A name that has a policy keeps it.
ALTER VIEW shop.latest RENAME TO recent;
SELECT idemkey.set_policy('shop.recent', retention => '4 days');
ALTER VIEW shop.recent RENAME TO latest;
SELECT operation, retention FROM idemkey.policies ORDER BY 1;

DROP VIEW shop.latest;
DROP TABLE attic.paid;
DROP SCHEMA shop, attic;
TRUNCATE idemkey.ledger, idemkey.policy;
