-- Checking that a caller may use a function, where the server's own check is not enough.

CREATE FUNCTION idemkey.refuse_access(entry regproc) RETURNS name
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'permission denied for function %', entry USING ERRCODE = 'insufficient_privilege';
END
$$;
COMMENT ON FUNCTION idemkey.refuse_access IS
    'internal: raise the error for a function that the caller may not call';

-- The SECURITY DEFINER functions are open to all, so each must check that its caller
-- could have come through the public function.
CREATE FUNCTION idemkey.check_access(caller name, entry regproc) RETURNS name
    LANGUAGE sql
    RETURN CASE WHEN has_function_privilege(caller, entry, 'EXECUTE') THEN caller ELSE idemkey.refuse_access(entry) END;
COMMENT ON FUNCTION idemkey.check_access IS
    'internal: return the caller if it may call a function, or raise an error';

-- A restore without privileges opens every function to PUBLIC, and leaves the domain "caller" open.
-- Until install.sql has mended that, only a grant of the one function makes an operator.  We know
-- a grant of them all, to PUBLIC or by default privileges, by its including list_members().
CREATE FUNCTION idemkey.check_operator(entry name, caller name DEFAULT idemkey.session_role()) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    closed pg_proc := (SELECT p FROM pg_proc AS p WHERE oid = 'idemkey.list_members'::regproc);
BEGIN
    IF (has_type_privilege('public', 'idemkey.caller', 'USAGE') OR has_function_privilege('public', closed.oid, 'EXECUTE'))
        AND NOT pg_has_role(caller, closed.proowner, 'USAGE')
        AND NOT EXISTS (
            SELECT grantee FROM pg_proc, aclexplode(proacl)
            WHERE (proname, pronamespace) = (entry, closed.pronamespace)
                AND (grantee = 0 OR pg_has_role(caller, grantee, 'USAGE'))
            EXCEPT
            SELECT grantee FROM aclexplode(coalesce(closed.proacl, acldefault('f', closed.proowner))))
    THEN
        RAISE 'permission denied for function %', entry USING ERRCODE = 'insufficient_privilege',
            DETAIL = 'The privileges of idemkey have been lost, as by a restore with --no-privileges.',
            HINT = 'Run install.sql again, and repeat your calls of idemkey.set_access().';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_operator IS
    'internal: keep an operator''s function closed while its privileges are lost';
