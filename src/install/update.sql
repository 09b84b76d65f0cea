-- "make script" makes this script from src/install/update.sql and the files that it names.

\echo Use "ALTER EXTENSION idemkey UPDATE" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- Its result has more columns now.
DROP FUNCTION idemkey.list_statements;

-- One ALTER EXTENSION may run several scripts, and to list_members() all of their members are new.
SELECT set_config('idemkey_install.old_members', ARRAY(SELECT object FROM idemkey.list_members())::text, true);

ALTER TABLE idemkey.ledger ADD schemas text COLLATE "C";

--@ include src/once/tenants.sql

--@ include src/once/remote.sql

--@ replace idemkey.record_override

--@ replace idemkey.copy_policy

--@ replace idemkey.copy_policies

--@ replace idemkey.closed_for

--@ replace idemkey.records

--@ replace idemkey.needs_attention

--@ replace idemkey.list_members

--@ replace idemkey.list_statements

--@ include src/write/adapters.sql

--@ include src/install/privileges.sql
