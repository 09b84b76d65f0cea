-- "make script" makes this script from src/install/update.sql and the files that it names.

\echo Use "ALTER EXTENSION idemkey UPDATE" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- Keyed calls lock the ledger before our other tables, so we do too.  No row is
-- rewritten.
ALTER TABLE idemkey.ledger ADD shared_with text COLLATE "C", ADD in_shared_role boolean;
ALTER TABLE idemkey.shape DROP CONSTRAINT shape_pkey;

--@ replace idemkey.check_policy

--@ replace idemkey.set_policy

--@ include src/write/release.sql

--@ include src/ledger/namespace.sql

--@ include src/ledger/merge.sql

--@ include src/ledger/rename.sql

--@ include src/ledger/restore.sql

--@ include src/ledger/health.sql

--@ include src/guard/guard_children.sql

--@ replace idemkey.protect

--@ replace idemkey.unprotect

--@ replace idemkey.keep_guards

--@ include src/install/access.sql

COMMENT ON TABLE idemkey.audit IS
    'who overrode a safeguard, resolved an effect or released a key, when and why';

-- Carry over what the database had under 0.1.0.
SELECT idemkey.protect_children(target, commands) FROM idemkey.protected_tables;
INSERT INTO idemkey.first_write SELECT now() WHERE EXISTS (SELECT FROM idemkey.ledger);
INSERT INTO idemkey.namespace
    SELECT option_value, now()
    FROM pg_db_role_setting JOIN pg_database AS d ON d.oid = setdatabase,
        pg_options_to_table(setconfig)
    WHERE datname = current_database() AND setrole = 0::oid AND option_name = 'idemkey.namespace';

--@ include src/install/privileges.sql
