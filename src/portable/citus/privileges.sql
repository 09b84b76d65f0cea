-- Citus: the privileges on other nodes.
--
-- Citus passes on each GRANT and REVOKE, except those on a type.  But when it creates an object on a node,
-- a function or a type there stays open to PUBLIC, and a function or a view may get no grants.

CREATE FUNCTION idemkey.grantee_name(grantee oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp RETURN CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END;
COMMENT ON FUNCTION idemkey.grantee_name IS
    'internal: a grantee as GRANT names it';

CREATE FUNCTION idemkey.missing_privileges() RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT string_agg(command, ' ') FROM idemkey.list_members() AS m, LATERAL (
        SELECT format('REVOKE ALL ON %s FROM PUBLIC;', m.object)
        WHERE m.privileges = 'EXECUTE' AND m.acl IS NOT NULL AND NOT EXISTS (SELECT FROM aclexplode(m.acl) WHERE grantee = 0)
        UNION ALL
        SELECT format('GRANT %s ON %s TO %s %s;', m.privileges, m.object, idemkey.grantee_name(grantee),
            CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
        FROM aclexplode(m.acl) WHERE privilege_type = m.privileges AND grantor = m.owner AND grantee <> m.owner) AS each (command)
$$;
COMMENT ON FUNCTION idemkey.missing_privileges IS
    'internal: the commands for this node''s privileges on functions and views that Citus does not copy';

-- Each new shard would get these privileges, and no REVOKE of ours runs when a shard is moved.
CREATE FUNCTION idemkey.check_default_privileges() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.refuse_distributed('distribute idemkey',
        format('On node %s, default privileges for all schemas would open its objects to %s.', nodename, grantees),
        'Give those privileges with ALTER DEFAULT PRIVILEGES IN SCHEMA instead.')
    FROM (SELECT * FROM pg_dist_node WHERE noderole = 'primary' AND isactive) AS nodes, idemkey.query_node(groupid, $query$
        SELECT coalesce(string_agg(DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, ', '), '')
        FROM pg_default_acl JOIN pg_roles AS r ON r.oid = defaclrole, aclexplode(defaclacl)
        WHERE defaclnamespace = 0 AND (rolname = CURRENT_USER OR rolsuper AND NOT citus_is_coordinator()) AND grantee <> r.oid
            AND (defaclobjtype = 'r' OR defaclobjtype IN ('f', 'T', 'n') AND grantee <> 0 AND NOT citus_is_coordinator())
        $query$) AS grantees
    WHERE grantees <> '';
END
$$;
COMMENT ON FUNCTION idemkey.check_default_privileges IS
    'internal: refuse a node on which the objects that Citus creates would be open to other roles';

-- A node is new while the domain "caller" is open there.  It also lacks our operator, which Citus cannot copy.
CREATE FUNCTION idemkey.close_new_nodes(commands text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.run_on_node(groupid, format($do$
        IF has_type_privilege('public', 'idemkey.caller', 'USAGE') THEN
            SET LOCAL citus.enable_ddl_propagation = off;
            %s
            IF to_regoperator('idemkey.+(NONE, anyelement)') IS NULL THEN
                CREATE OPERATOR idemkey.+ (RIGHTARG = anyelement, FUNCTION = idemkey.unnamed);
            END IF;
            REVOKE ALL ON TYPE idemkey.caller FROM PUBLIC;
        END IF; $do$, commands))
    FROM pg_dist_node WHERE groupid <> 0 AND noderole = 'primary' AND isactive;
END
$$;
COMMENT ON FUNCTION idemkey.close_new_nodes IS
    'internal: on each new node, run some commands and close the domain "caller"';

-- The lock keeps set_access() and the install script from changing what close_new_nodes() is copying.
CREATE FUNCTION idemkey.lock_privileges() RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp RETURN pg_advisory_xact_lock(hashtextextended('idemkey install', 0));
COMMENT ON FUNCTION idemkey.lock_privileges IS
    'internal: keep others from changing or copying the privileges until this transaction ends';

-- This becomes a check of the domain "caller", so it runs before each SECURITY DEFINER half.  None can then go by
-- the open functions of a new node.  The operators' other functions are closed there by check_operator().
CREATE FUNCTION idemkey.has_closed_node() RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT has_type_privilege('public', 'idemkey.caller', 'USAGE') OR NOT idemkey.is_distributed() THEN
        RETURN true;
    ELSIF NOT citus_is_coordinator() THEN
        PERFORM idemkey.run_on_node(0,
            'PERFORM idemkey.lock_privileges(); PERFORM idemkey.close_new_nodes(idemkey.missing_privileges());');
    END IF;
    RETURN citus_is_coordinator() OR NOT has_type_privilege('public', 'idemkey.caller', 'USAGE');
END
$$;
COMMENT ON FUNCTION idemkey.has_closed_node IS
    'internal: if this node is new, have the coordinator set its privileges';
