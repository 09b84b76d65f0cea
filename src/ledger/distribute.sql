-- distribute(), which only the portable edition can carry out.  See portable/citus.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.distribute(colocate_with regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
--@ extension
BEGIN
    RAISE 'cannot distribute idemkey' USING ERRCODE = 'feature_not_supported',
        DETAIL = 'The extension reads and writes its ledger directly, and not through Citus.',
        HINT = 'Move to the portable edition.';
END
--@ portable
DECLARE
    owner name := (SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = 'idemkey.ledger'::regclass);
    old_role jsonb;
BEGIN
    IF NOT pg_has_role(owner, 'USAGE') THEN
        RAISE 'must be owner of table ledger' USING ERRCODE = 'insufficient_privilege';
    ELSIF owner <> CURRENT_USER THEN
        old_role := idemkey.set_locally(jsonb_build_object('role', owner));
    END IF;
    PERFORM idemkey.distribute_as_owner(colocate_with);
    PERFORM idemkey.set_locally(old_role);
END
--@ end
$$;
COMMENT ON FUNCTION idemkey.distribute IS
    'on Citus, spread the ledger and the outbox over the nodes by scope, beside a table''s tenants';
