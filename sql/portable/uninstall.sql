-- Removes the portable edition of idemkey, with its ledger.  Every key can then be applied again.
--
-- Nothing that the application may use is dropped with CASCADE, so this fails if a guard, a column
-- or anything else of the application's still depends on idemkey.
DO $uninstall$
DECLARE
    old_path text := pg_catalog.current_setting('search_path');
    old_triggers text := pg_catalog.current_setting('citus.enable_unsafe_triggers', true);
    extension name;
    command text;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    SELECT extname INTO extension FROM pg_extension AS e JOIN pg_depend ON (refclassid, refobjid) = (e.tableoid, e.oid)
    WHERE (classid, objid, deptype) = ('pg_class'::regclass, to_regclass('idemkey.ledger'), 'e');
    IF FOUND THEN
        RAISE 'this database has idemkey as an extension'
            USING ERRCODE = 'wrong_object_type', HINT = format('Use DROP EXTENSION %I.', extension);
    ELSIF EXISTS (SELECT FROM pg_trigger WHERE tgfoid = to_regproc('idemkey.guard')) THEN
        RAISE 'some tables are still protected' USING ERRCODE = 'dependent_objects_still_exist',
            HINT = 'Call idemkey.unprotect() for each row of idemkey.protected_tables.';
    ELSIF to_regproc('idemkey.portable_version') IS NULL THEN
        PERFORM set_config('search_path', old_path, true);
        RETURN;
    END IF;

    PERFORM set_config('citus.enable_unsafe_triggers', 'on', true) WHERE old_triggers IS NOT NULL;
    FOREACH command IN ARRAY ARRAY(
        WITH relations AS (SELECT * FROM pg_class WHERE relnamespace = to_regnamespace('idemkey')),
        key_type AS (
            SELECT atttypid::regtype::text AS name FROM pg_attribute
            WHERE attrelid = to_regclass('idemkey.ledger') AND attname = 'key')
        SELECT command_text FROM (
            SELECT 1, 'DROP VIEW ' || string_agg(oid::regclass::text, ', ') FROM relations WHERE relkind = 'v'
            UNION ALL
            SELECT 2, format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass)
            FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM relations) AND NOT tgisinternal
            UNION ALL
            SELECT 3, format('ALTER DOMAIN %s DROP CONSTRAINT is_key', name) FROM key_type
            UNION ALL
            SELECT 3, 'ALTER DOMAIN idemkey.caller DROP CONSTRAINT ' || quote_ident(conname)
            FROM pg_constraint WHERE contypid = to_regtype('idemkey.caller')
            UNION ALL
            SELECT 3, 'ALTER TABLE idemkey.policy DROP IF EXISTS target'
            UNION ALL
            SELECT 4, 'DROP OPERATOR ' || oid::regoperator FROM pg_operator WHERE oprnamespace = to_regnamespace('idemkey')
            UNION ALL
            SELECT 5, 'DROP ROUTINE ' || string_agg(oid::regprocedure::text, ', ')
            FROM pg_proc WHERE pronamespace = to_regnamespace('idemkey') AND proname <> 'unnamed'
            UNION ALL
            -- Citus does not pass DROP OPERATOR on to the other nodes.
            SELECT 5, 'DROP FUNCTION idemkey.unnamed CASCADE'
            UNION ALL
            SELECT 6, 'DROP TABLE ' || string_agg(oid::regclass::text, ', ') FROM relations WHERE relkind = 'r'
            UNION ALL
            SELECT 7, 'DROP SEQUENCE ' || oid::regclass FROM relations WHERE relkind = 'S'
            UNION ALL
            SELECT 8, 'DROP TYPE ' || concat_ws(', ', 'idemkey.caller', to_regtype('idemkey.place'), (TABLE key_type),
                string_agg(oid::regclass::text, ', '))
            FROM relations WHERE relkind = 'c'
        ) AS commands (step, command_text) ORDER BY step)
    LOOP
        EXECUTE command;
    END LOOP;

    -- If the schema is empty here, another node of Citus may still have what a failed distribute() put there.
    IF EXISTS (SELECT FROM pg_depend WHERE (refclassid, refobjid, deptype) = ('pg_namespace'::regclass, 'idemkey'::regnamespace, 'n')) THEN
        DROP SCHEMA idemkey;
    ELSE
        DROP SCHEMA idemkey CASCADE;
    END IF;
    PERFORM set_config('citus.enable_unsafe_triggers', old_triggers, true) WHERE old_triggers IS NOT NULL;
    PERFORM set_config('search_path', old_path, true);
END
$uninstall$;
