-- Make a database that was loaded from a dump behave like the one it came from.
DO $$
DECLARE
    command text;
BEGIN
    FOR command IN
        -- There, migrations run as the role that owns the tables.  So what they
        -- create is open to that role, and gets its default privileges.
        SELECT format('ALTER DEFAULT PRIVILEGES GRANT ALL ON %s TO %s', kind, owner)
        FROM (SELECT DISTINCT relowner::regrole FROM pg_class WHERE oid >= 16384) AS o (owner),
            unnest('{TABLES,SEQUENCES,FUNCTIONS,SCHEMAS}'::text[]) AS kind
        WHERE owner <> session_user::regrole
        UNION ALL
        SELECT format('ALTER DEFAULT PRIVILEGES %s GRANT %s ON %s TO %s',
            'IN SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace, privilege_type,
            CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES'
                WHEN 'f' THEN 'FUNCTIONS' WHEN 'T' THEN 'TYPES' ELSE 'SCHEMAS' END,
            coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
        FROM pg_default_acl, aclexplode(defaclacl) WHERE defaclrole <> session_user::regrole
        UNION ALL
        -- There, materialized views have been filled.
        (SELECT format('REFRESH MATERIALIZED VIEW %s', oid::regclass)
         FROM pg_class WHERE relkind = 'm' AND NOT relispopulated ORDER BY oid)
    LOOP
        BEGIN
            EXECUTE command;
        EXCEPTION WHEN OTHERS THEN
            NULL; -- A view may need rows, or another server.
        END;
    END LOOP;
END
$$
