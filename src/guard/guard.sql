-- Protected tables.  guard.c has the trigger's functions.

SET LOCAL search_path = pg_catalog, pg_temp;

--@ extension
CREATE FUNCTION idemkey.unkeyed() RETURNS boolean
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_unkeyed';
COMMENT ON FUNCTION idemkey.unkeyed IS
    'internal: whether a write made now would have no key';

CREATE FUNCTION idemkey.guard() RETURNS trigger
    LANGUAGE c
    AS 'MODULE_PATHNAME', 'idemkey_guard';
COMMENT ON FUNCTION idemkey.guard IS
    'internal: the trigger of a protected table';
--@ end

CREATE FUNCTION idemkey.check_owner(target regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF target IS NULL THEN
        RAISE 'target must not be null' USING ERRCODE = 'null_value_not_allowed';
    ELSIF NOT EXISTS (SELECT FROM pg_class WHERE oid = target AND relkind IN ('r', 'p')) THEN
        RAISE '% is not a table', target USING ERRCODE = 'wrong_object_type',
            HINT = 'Protecting a table also covers writes through its views.';
    ELSIF NOT (SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = target) THEN
        RAISE 'must be owner of table %', target USING ERRCODE = 'insufficient_privilege';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_owner IS
    'internal: refuse all but the owner of a table';

-- protect() replaces the trigger instead of dropping it, since CREATE OR REPLACE
-- TRIGGER does not block readers and DROP TRIGGER does.
CREATE FUNCTION idemkey.protect(
    target regclass,
    mode text DEFAULT 'enforce',
    commands text[] DEFAULT '{insert}',
    exempt_roles text[] DEFAULT '{}'
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    events text;
    condition text := 'idemkey.unkeyed()';
BEGIN
    PERFORM idemkey.check_owner(target);
--@ portable
    PERFORM idemkey.refuse_distributed(format('protect table %s', target),
        'idemkey is distributed, and guards do not work on Citus.', 'Give the table''s privileges only to code that makes keyed writes.')
    WHERE idemkey.is_distributed();
--@ end
    PERFORM idemkey.check_setting('mode', mode, coalesce(mode IN ('enforce', 'warn', 'off'), false),
        'It must be "enforce", "warn" or "off".');
    PERFORM idemkey.check_setting('commands', commands::text,
        coalesce(bool_and(coalesce(lower(command) IN ('insert', 'update', 'delete'), false)), false),
        'It must list one or more of "insert", "update" and "delete".')
    FROM unnest(commands) AS command;
    PERFORM idemkey.check_role(role) FROM unnest(exempt_roles) AS role;

    SELECT string_agg(DISTINCT lower(command), ' OR ') INTO events FROM unnest(commands) AS command;
--@ portable
    condition := format('NOT idemkey.was_lifted(%L, %L) AND %s', target, coalesce(exempt_roles, '{}'), condition);
--@ end
    EXECUTE format(
        'CREATE OR REPLACE TRIGGER idemkey_guard AFTER %s ON %s FOR EACH ROW WHEN (%s)'
        ' EXECUTE FUNCTION idemkey.guard(%L, %L)',
        events, target, CASE mode WHEN 'off' THEN 'false' ELSE condition END,
        mode, coalesce(exempt_roles, '{}'));
    PERFORM idemkey.protect_children(target, commands);
END
$$;
COMMENT ON FUNCTION idemkey.protect IS
    'make a table refuse, or warn of, writes that have no key';

CREATE FUNCTION idemkey.unprotect(target regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    guard name;
BEGIN
    PERFORM idemkey.check_owner(target);
    FOR guard IN
        SELECT tgname FROM pg_trigger
        WHERE tgrelid = target AND tgname ~ '^idemkey_guard(|_update|_delete)$'
    LOOP
        EXECUTE format('DROP TRIGGER %I ON %s', guard, target);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.unprotect IS
    'remove the guard of a table, if it has one';

--@ extension
CREATE FUNCTION idemkey.allow_unkeyed(target regclass) RETURNS void
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_allow_unkeyed';
COMMENT ON FUNCTION idemkey.allow_unkeyed IS
    'lift the guard of a table until this transaction ends';

-- Stop anyone but the owner from replacing a guard.  The TRIGGER privilege, which
-- GRANT ALL gives, would otherwise be enough.
CREATE FUNCTION idemkey.keep_guards() RETURNS event_trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.check_owner(t.tgrelid)
    FROM pg_event_trigger_ddl_commands() AS c
    JOIN pg_trigger AS t ON (t.tableoid, t.oid) = (c.classid, c.objid)
    WHERE t.tgname ~ '^idemkey_guard(|_update|_delete)$';
END
$$;
COMMENT ON FUNCTION idemkey.keep_guards IS
    'internal: let only the owner of a table replace its guard';

CREATE EVENT TRIGGER idemkey_keep_guards ON ddl_command_end WHEN TAG IN ('CREATE TRIGGER')
    EXECUTE FUNCTION idemkey.keep_guards();
COMMENT ON EVENT TRIGGER idemkey_keep_guards IS
    'let only the owner of a table replace its guard';
--@ end

-- tgargs has a zero byte after each argument.  The masks are TRIGGER_TYPE_*.
CREATE VIEW idemkey.protected_tables AS
    SELECT tgrelid::regclass AS target,
        encode(substr(tgargs, 1, mode_end - 1), 'escape') AS mode,
        ARRAY(SELECT command
            FROM (VALUES ('insert', 4), ('update', 16), ('delete', 8)) AS bits (command, mask)
            WHERE tgtype::integer & mask <> 0) AS commands,
        convert_from(substr(tgargs, mode_end + 1, length(tgargs) - mode_end - 1),
            getdatabaseencoding())::text[] AS exempt_roles,
        tgenabled IN ('O', 'A') AS enabled
    FROM pg_trigger, position('\x00'::bytea IN tgargs) AS mode_end
    WHERE tgname = 'idemkey_guard' AND tgfoid = 'idemkey.guard'::regproc::oid
        AND tgnargs = 2 AND tgparentid = 0::oid;
COMMENT ON VIEW idemkey.protected_tables IS
    'the tables that have a guard';
