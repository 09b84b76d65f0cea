-- Registers the portable edition of idemkey, version @VERSION@, with pg_tle.  Run it as a member
-- of pgtle_admin, and then run CREATE EXTENSION idemkey or ALTER EXTENSION idemkey UPDATE.
--
-- "make script" makes this script from src/portable/tle.sql and install.sql.  Like install.sql,
-- it is one statement, and changes nothing if this release or a later one has been run.
DO $tle$
DECLARE
    old_path text := pg_catalog.current_setting('search_path');
    release constant text := '@VERSION@';
    registered text;
    earlier text;
    script constant text := $script$
@SCRIPT@
$script$;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    PERFORM pg_advisory_xact_lock(hashtextextended('idemkey install', 0));

    -- pg_tle refuses the name of an extension that the server has.  One migration must serve such a server too.
    IF EXISTS (SELECT FROM pg_available_extensions WHERE name = 'idemkey') THEN
        RAISE NOTICE 'this server has the files of the extension idemkey, and CREATE EXTENSION will use those';
    ELSIF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_tle') THEN
        RAISE 'this database does not have pg_tle' USING ERRCODE = 'invalid_schema_name',
            HINT = 'Run CREATE EXTENSION pg_tle, or use install.sql, which needs no extension.';
    ELSE
        SELECT default_version INTO registered FROM pgtle.available_extensions() WHERE name = 'idemkey';
        IF string_to_array(registered, '.')::integer[] >= string_to_array(release, '.')::integer[] THEN
            NULL;
        ELSIF NOT pg_has_role('pgtle_admin', 'USAGE') THEN
            RAISE 'permission denied to register idemkey with pg_tle' USING ERRCODE = 'insufficient_privilege',
                HINT = format('Run GRANT pgtle_admin TO %I, or use install.sql, which needs no extension.', CURRENT_USER);
        ELSIF registered IS NULL THEN
            PERFORM pgtle.install_extension('idemkey', release, 'idempotency keys and keyed writes (portable edition)', script);
        ELSE
            -- install.sql upgrades any earlier release, so it is every update script as well.
            FOR earlier IN SELECT version FROM pgtle.available_extension_versions() WHERE name = 'idemkey' LOOP
                PERFORM pgtle.install_update_path('idemkey', earlier, release, script);
            END LOOP;
            PERFORM pgtle.install_extension_version_sql('idemkey', release, script);
            PERFORM pgtle.set_default_version('idemkey', release);
        END IF;
    END IF;
    PERFORM set_config('search_path', old_path, true);
END
$tle$;
