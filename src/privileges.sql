-- Who may use what.  This comes last, and says it outright, because ALTER
-- DEFAULT PRIVILEGES may have opened the ledger to roles that were meant to get
-- the application's tables, or closed what a guard must be able to call.

SET LOCAL search_path = pg_catalog, pg_temp;

DO $$
DECLARE
    operators_only name[] := '{forget, purge, reopen_policy, reset_policy, reset_stats,
        resolve, revoke_prefix, set_policy, suspected_duplicates,
        check_policy, check_unfrozen, lock_policy, policy_changed, record_override}';
    member record;
    grantee oid;
BEGIN
    FOR member IN
        SELECT CASE WHEN c.oid IS NULL THEN 'ROUTINE ' ELSE 'TABLE ' END || o.identity AS object,
            coalesce(c.relacl, p.proacl) AS acl,
            coalesce(c.relowner, p.proowner) AS owner,
            coalesce(c.relname = 'lint_rules', p.proname <> ALL (operators_only)) AS is_public,
            CASE WHEN c.oid IS NULL THEN 'EXECUTE' ELSE 'SELECT' END AS privilege
        FROM pg_extension AS e
        JOIN pg_depend AS d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e')
        CROSS JOIN pg_identify_object(d.classid, d.objid, 0) AS o
        LEFT JOIN pg_class AS c ON (c.tableoid, c.oid) = (d.classid, d.objid)
        LEFT JOIN pg_proc AS p ON (p.tableoid, p.oid) = (d.classid, d.objid)
        WHERE e.extname = 'idemkey' AND coalesce(c.oid, p.oid) IS NOT NULL
    LOOP
        FOR grantee IN
            SELECT DISTINCT a.grantee FROM aclexplode(member.acl) AS a
            WHERE a.grantee NOT IN (member.owner, 0::oid)
        LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', member.object, grantee::regrole);
        END LOOP;
        EXECUTE format('REVOKE ALL ON %s FROM PUBLIC', member.object);
        IF member.is_public THEN
            EXECUTE format('GRANT %s ON %s TO PUBLIC', member.privilege, member.object);
        END IF;
    END LOOP;
END
$$;
