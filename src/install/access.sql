-- Which roles may use each of the extension's objects, and set_access().

SET LOCAL search_path = pg_catalog, pg_temp;

-- List the extension's member objects, each with its audience: 'anyone', 'owner' if
-- only our own functions may use it, or the level of set_access() that grants it.
CREATE FUNCTION idemkey.list_members()
RETURNS TABLE (
    object text,
    audience text,
    privileges text,
    acl aclitem[],
    owner oid,
    is_new boolean
)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN c.oid IS NULL THEN 'ROUTINE ' ELSE 'TABLE ' END || o.identity,
        CASE
            WHEN proname = ANY ('{insert, insert_many, execute, claim, complete, status, cancel,
                enqueue, take, start, extend, succeed, fail, abandon}') THEN 'application'
            WHEN proname = ANY ('{forget, purge, release, reopen_policy, reset_policy, reset_stats,
                resolve, revoke_prefix, set_access, set_namespace, set_policy,
                suspected_duplicates}') THEN 'operator'
            WHEN proname = ANY ('{check_policy, check_unfrozen, copy_policies, copy_policy, discard_plans,
                distribute, follow_rename, follow_renames, list_members, lock_policy, policy_changed,
                query_node, record_override, schedule_record}')
                OR relname = 'schedule' THEN 'owner'
            WHEN p.oid IS NOT NULL OR relname = 'lint_rules' THEN 'anyone'
            WHEN relname = ANY ('{health, policies, protected_tables, stats}') THEN 'monitor'
            ELSE 'operator' END,
        CASE relkind WHEN 'r' THEN 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE'
            WHEN 'S' THEN 'SELECT, UPDATE' WHEN 'v' THEN 'SELECT' ELSE 'EXECUTE' END,
--@ extension
        coalesce(relacl, proacl), coalesce(relowner, proowner), d.xmin = e.xmin
    FROM pg_extension AS e
    JOIN pg_depend AS d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e')
        AND extname = 'idemkey'
--@ portable
        coalesce(relacl, proacl), coalesce(relowner, proowner), NULL::boolean
    FROM pg_namespace AS n
    JOIN pg_depend AS d ON (d.refclassid, d.refobjid) = (n.tableoid, n.oid) AND nspname = 'idemkey'
--@ end
    CROSS JOIN pg_identify_object(d.classid, d.objid, 0) AS o
    LEFT JOIN pg_class AS c ON (c.tableoid, c.oid) = (d.classid, d.objid)
    LEFT JOIN pg_proc AS p ON (p.tableoid, p.oid) = (d.classid, d.objid)
    WHERE coalesce(relnamespace, pronamespace) = 'idemkey'::regnamespace
$$;
COMMENT ON FUNCTION idemkey.list_members IS
    'internal: the functions, tables and views, and whether this version added each';

-- No level includes TRIGGER: a trigger on our tables would run as the purge worker.
CREATE FUNCTION idemkey.set_access(role text, level text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    target oid := CASE WHEN lower(role) = 'public' THEN 0
        ELSE (SELECT oid FROM pg_roles WHERE rolname::text = role) END;
    name text := CASE target WHEN 0 THEN 'PUBLIC' ELSE target::regrole::text END;
    member record;
BEGIN
--@ portable
    PERFORM idemkey.check_operator('set_access');
    PERFORM idemkey.lock_privileges() WHERE idemkey.is_distributed();
--@ end
    PERFORM idemkey.check_role(role) WHERE target IS NULL;
    PERFORM idemkey.check_setting('level', level,
        coalesce(level IN ('none', 'application', 'monitor', 'operator'), false),
        'It must be "none", "application", "monitor" or "operator".');

    FOR member IN
        SELECT * FROM idemkey.list_members() AS m
        WHERE audience IN ('application', 'monitor', 'operator') AND m.owner <> target
    LOOP
        IF level IN (member.audience, 'operator') THEN
            EXECUTE format('GRANT %s ON %s TO %s', member.privileges, member.object, name);
        ELSIF EXISTS (
            SELECT FROM aclexplode(member.acl) AS a
            WHERE a.grantee = target AND a.grantor <> member.owner
        ) THEN
            RAISE 'another role has granted % privileges on %', name, member.object
                USING ERRCODE = 'dependent_objects_still_exist',
                    HINT = 'The role that granted them must revoke them first.';
        ELSE
            EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', member.object, name);
        END IF;
    END LOOP;
--@ portable
    PERFORM idemkey.open_policy_table() WHERE idemkey.is_distributed();
--@ end
    PERFORM idemkey.record_override('set_access', NULL, name || ': ' || level);
END
$$;
COMMENT ON FUNCTION idemkey.set_access IS
    'give a role the privileges of an application, a monitor or an operator, or none';
