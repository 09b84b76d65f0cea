CREATE FUNCTION idemkey.simulate_commit() RETURNS void
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_simulate_commit';
COMMENT ON FUNCTION idemkey.simulate_commit IS
    'for tests that roll back: refuse an open claim, and put guards back in force, as COMMIT would';
