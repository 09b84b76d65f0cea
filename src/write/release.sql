-- Freeing a key that the wrong role has taken.  See release.c.

CREATE FUNCTION idemkey.release(scope text, key @extschema@.idemkey, role text, state text, note text)
RETURNS boolean
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_release';
COMMENT ON FUNCTION idemkey.release IS
    'delete the record of a key so that it can be used, recording who did so and why';
