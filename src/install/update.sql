-- "make script" makes this script from src/install/update.sql and the files that it names.

\echo Use "ALTER EXTENSION idemkey UPDATE" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- One ALTER EXTENSION may run several scripts, and to list_members() all of their members are new.
SELECT set_config('idemkey_install.old_members', ARRAY(SELECT object FROM idemkey.list_members())::text, true);

--@ include src/write/adapters.sql

--@ include src/install/privileges.sql
