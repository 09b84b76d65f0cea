-- Knowing who the caller is, and whose records it may use.  README.md argues the first,
-- and once/trust.c has the rules for the second.

IF to_regtype('idemkey.caller') IS NULL THEN
    CREATE DOMAIN idemkey.caller AS name CHECK (VALUE = CURRENT_USER);
    CREATE TYPE idemkey.needs AS (tables oid[], privileges text[], request jsonb, names_its_work boolean);
END IF;
COMMENT ON DOMAIN idemkey.caller IS
    'internal: the name of a role, which only that role can supply';
COMMENT ON TYPE idemkey.needs IS
    'internal: the privileges that a call needs, each on a table, and for an insert on the request''s columns';

CREATE FUNCTION idemkey.acts_as(role name, other text) RETURNS boolean
    LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF to_regrole(quote_ident(other)) IS NOT NULL THEN
        RETURN pg_has_role(role, other, 'USAGE');
    END IF;
    RETURN (SELECT rolsuper FROM pg_roles WHERE rolname = role);
END
$$;
COMMENT ON FUNCTION idemkey.acts_as IS
    'internal: whether a role has the privileges of another; of a dropped one, only a superuser does';

CREATE FUNCTION idemkey.shared_role_of(record idemkey.ledger) RETURNS name
    LANGUAGE plpgsql STABLE
AS $$
DECLARE
    shared text := (idemkey.policy_of(record)).shared_with;
BEGIN
    IF to_regrole(quote_ident(nullif(shared, ''))) IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN CASE WHEN CASE
        WHEN record.shared_with = shared THEN record.in_shared_role
        WHEN to_regrole(quote_ident(record.role)) IS NOT NULL THEN idemkey.acts_as(record.role, shared)
        ELSE coalesce(record.shared_with, '') = '' OR record.in_shared_role END THEN shared END;
END
$$;
COMMENT ON FUNCTION idemkey.shared_role_of IS
    'internal: the policy''s shared_with role, if the record''s writer was a member of it';

CREATE FUNCTION idemkey.may_read(caller name, record idemkey.ledger) RETURNS boolean
    LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN idemkey.acts_as(caller, record.role)
        OR coalesce(pg_has_role(caller, idemkey.shared_role_of(record), 'USAGE'), false);
END
$$;
COMMENT ON FUNCTION idemkey.may_read IS
    'internal: whether a role may see a record';

-- For a column that no longer exists, we accept the privilege on any other column.
CREATE FUNCTION idemkey.has_privilege_on_members(role name, target oid, privilege text, object jsonb)
RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF has_table_privilege(role, target, privilege) OR jsonb_typeof(object) IS DISTINCT FROM 'object' THEN
        RETURN true;
    END IF;
    RETURN NOT EXISTS (
        SELECT FROM jsonb_object_keys(object) AS member
        LEFT JOIN pg_attribute ON attrelid = target AND attname::text = member COLLATE "C" AND NOT attisdropped
        WHERE NOT coalesce(has_column_privilege(role, target, attnum, privilege),
            has_any_column_privilege(role, target, privilege)));
END
$$;
COMMENT ON FUNCTION idemkey.has_privilege_on_members IS
    'internal: whether a role has a privilege on each column that a JSON object names';

CREATE FUNCTION idemkey.has_any_privilege(role name, target oid, privileges text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN has_table_privilege(role, target, privileges)
        OR privileges <> 'DELETE' AND has_any_column_privilege(role, target, replace(privileges, ', DELETE', ''));
COMMENT ON FUNCTION idemkey.has_any_privilege IS
    'internal: whether a role has one of the privileges on a table, or on any of its columns';

CREATE FUNCTION idemkey.is_granted(role name, needs idemkey.needs) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    FOR i IN 1 .. coalesce(cardinality(needs.tables), 0) LOOP
        IF (idemkey.has_any_privilege(role, needs.tables[i], needs.privileges[i])
            AND idemkey.has_privilege_on_members(role, needs.tables[i], needs.privileges[i], needs.request)) IS NOT TRUE
        THEN
            RETURN false;
        END IF;
    END LOOP;
    RETURN true;
END
$$;
COMMENT ON FUNCTION idemkey.is_granted IS
    'internal: whether a role has the privileges that a call needs';

CREATE FUNCTION idemkey.may_believe(record idemkey.ledger, needs idemkey.needs) RETURNS boolean
    LANGUAGE plpgsql STABLE
AS $$
DECLARE
    shared name := idemkey.shared_role_of(record);
BEGIN
    IF record.state = 'c' THEN
        RETURN true;
    ELSIF to_regrole(quote_ident(record.role)) IS NULL THEN
        RETURN shared IS NOT NULL;
    ELSIF shared IS NOT NULL THEN
        RETURN idemkey.is_granted(record.role, needs) OR idemkey.is_granted(shared, needs);
    END IF;
    RETURN needs.names_its_work IS TRUE AND record.state <> 'x' AND idemkey.is_granted(record.role, needs);
END
$$;
COMMENT ON FUNCTION idemkey.may_believe IS
    'internal: whether a call may rely on another role''s record';

CREATE FUNCTION idemkey.check_trust(caller name, record idemkey.ledger, needs idemkey.needs DEFAULT NULL,
    relies boolean DEFAULT true) RETURNS void
    LANGUAGE plpgsql STABLE
AS $$
DECLARE
    fault text;
BEGIN
    IF record.role = caller THEN
        RETURN;
    ELSIF NOT idemkey.may_read(caller, record) THEN
        fault := 'It was used by another role.';
    ELSIF relies AND NOT idemkey.may_believe(record, needs) THEN
        fault := 'It was used by another role, which could have made up its result.';
    ELSE
        RETURN;
    END IF;
    RAISE 'permission denied for idempotency key "%"', record.key
        USING ERRCODE = 'insufficient_privilege', DETAIL = fault,
            HINT = 'Roles share records only under the policy shared_with.';
END
$$;
COMMENT ON FUNCTION idemkey.check_trust IS
    'internal: raise an error unless a role may see a record and, if it relies on it, believe it';
