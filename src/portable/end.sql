-- Each new member's privileges are set outright, because ALTER DEFAULT PRIVILEGES may have
-- opened the ledger, or closed what a guard must be able to call.
FOR member IN
    SELECT * FROM idemkey.list_members() WHERE object <> ALL (old_members)
    UNION ALL
    SELECT 'SCHEMA idemkey', 'anyone', 'USAGE', nspacl, nspowner, true
    FROM pg_namespace WHERE nspname = 'idemkey' AND old_members = '{}'
    UNION ALL
    SELECT 'TYPE idemkey.caller', 'owner', 'USAGE', typacl, typowner, true
    FROM pg_type WHERE oid = 'idemkey.caller'::regtype
LOOP
    FOR grantee IN
        SELECT DISTINCT a.grantee FROM aclexplode(member.acl) AS a
        WHERE a.grantee NOT IN (member.owner, 0::oid)
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', member.object, grantee::regrole);
    END LOOP;
    EXECUTE format('REVOKE ALL ON %s FROM PUBLIC', member.object);
    IF member.audience IN ('anyone', 'application') THEN
        EXECUTE format('GRANT %s ON %s TO PUBLIC', member.privileges, member.object);
    END IF;
END LOOP;

IF old_members = '{}' THEN
    GRANT USAGE ON DOMAIN idemkey.idemkey TO PUBLIC;
    GRANT SELECT ON idemkey.health TO pg_monitor;
END IF;

-- This finishes the upgrade that begin.sql began.  A frozen policy inherits nothing.
IF installed = '0.2.0' THEN
    -- idemkey: ignore unbatched-backfill,work-under-lock -- the outbox has only unsettled effects
    UPDATE idemkey.outbox AS o SET writer = idemkey.outbox_writer(l.role, l.shared_with, l.in_shared_role)
    FROM idemkey.ledger AS l WHERE (l.key, l.scope) = (o.key, o.scope);
    -- idemkey: ignore unbatched-backfill,work-under-lock -- policies are few
    UPDATE idemkey.policy SET retry_for = @DEFAULT_RETRY_FOR@ WHERE frozen;
    FOR member IN
        SELECT format('GRANT EXECUTE ON FUNCTION idemkey.set_policy TO %s%s', idemkey.grantee_name(a.grantee),
            CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) AS command
        FROM aclexplode(set_policy_acl) AS a WHERE a.grantee <> home.nspowner
    LOOP
        -- pg_dump leaves out a grant that an extension's script has made.
        IF in_extension THEN
            RAISE WARNING 'idemkey.set_policy was replaced, and has lost a grant' USING HINT = format('Run %s.', member.command);
        ELSE
            EXECUTE member.command;
        END IF;
    END LOOP;
END IF;

-- pg_dump leaves out the rows of an extension's table unless the table is registered.  The rows
-- of the two that are not registered mean nothing in another database.
IF in_extension THEN
    FOR member IN
        SELECT oid FROM pg_class
        WHERE relnamespace = 'idemkey'::regnamespace AND relkind = 'r' AND relname NOT IN ('written', 'allowance')
    LOOP
        PERFORM pg_extension_config_dump(member.oid, '');
    END LOOP;
    SELECT nspname INTO STRICT type_schema FROM pg_extension JOIN pg_namespace AS n ON n.oid = extnamespace
    WHERE 'idemkey.ledger'::regclass = ANY (extconfig);
END IF;

EXECUTE format('ALTER DOMAIN idemkey.idemkey SET SCHEMA %I', type_schema);

IF is_distributed THEN
    PERFORM idemkey.distribute_as_owner(NULL);
ELSE
    PERFORM idemkey.drop_routes();
END IF;

PERFORM idemkey.set_locally(old_settings);
PERFORM set_config('search_path', old_path, true);
PERFORM set_config('role', old_role, true) WHERE current_setting('role') <> old_role;

END
$install$;
