-- The triggers of protected tables.  guard/guard.c explains them, and guard/guard.sql makes them.

-- Unlike a setting, a row cannot be forged.  Only its own transaction ever matches it.
CREATE TABLE idemkey.allowance (
    granted_in xid8 NOT NULL,
    target oid NOT NULL
);
ALTER TABLE idemkey.allowance REPLICA IDENTITY FULL;
COMMENT ON TABLE idemkey.allowance IS
    'internal: the tables whose guards a transaction has lifted';

CREATE FUNCTION idemkey.end_allowances() RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$ DELETE FROM idemkey.allowance WHERE granted_in = pg_current_xact_id_if_assigned() $$;
COMMENT ON FUNCTION idemkey.end_allowances IS
    'internal: undo this transaction''s calls of allow_unkeyed()';

CREATE FUNCTION idemkey.allow_as(caller idemkey.caller, target regclass) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.refuse_null('target') WHERE target IS NULL;
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = target AND pg_has_role(caller, relowner, 'USAGE')) THEN
        RAISE 'must be owner of table %', (SELECT relname FROM pg_class WHERE oid = target)
            USING ERRCODE = 'insufficient_privilege';
    ELSIF idemkey.is_distributed() THEN
        RETURN; -- No table has a guard.
    END IF;
    IF current_setting('transaction_isolation') = 'read committed' THEN
        DELETE FROM idemkey.allowance WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM idemkey.allowance WHERE granted_in <> pg_current_xact_id() FOR UPDATE SKIP LOCKED));
    END IF;
    INSERT INTO idemkey.allowance VALUES (pg_current_xact_id(), target);
END
$$;
COMMENT ON FUNCTION idemkey.allow_as IS
    'internal: allow_unkeyed(), with the privileges of the ledger''s owner';

CREATE FUNCTION idemkey.allow_unkeyed(target regclass) RETURNS void
    LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.allow_as(CURRENT_USER, target);
END
$$;
COMMENT ON FUNCTION idemkey.allow_unkeyed IS
    'lift the guard of a table until this transaction ends';

CREATE FUNCTION idemkey.is_allowed(tables oid[]) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN EXISTS (SELECT FROM idemkey.allowance WHERE granted_in = pg_current_xact_id() AND target = ANY (tables));
END
$$;
COMMENT ON FUNCTION idemkey.is_allowed IS
    'internal: whether this transaction has lifted the guard of any of the tables';

-- The setting idemkey_state.keyed counts only if this transaction wrote the record that it names.
CREATE FUNCTION idemkey.holds_key() RETURNS boolean
    LANGUAGE plpgsql VOLATILE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    keyed text := current_setting('idemkey_state.keyed', true);
    key text := split_part(keyed, E'\n', 1);
    scope text := substr(keyed, length(key) + 2);
BEGIN
    IF key <> lower(key) THEN
        key := idemkey.key_of(key);
    END IF;
    PERFORM FROM idemkey.ledger AS l WHERE l.key = key AND l.scope = scope AND l.written_in = pg_current_xact_id();
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION idemkey.holds_key IS
    'internal: whether this transaction is under a key';

CREATE FUNCTION idemkey.names_key() RETURNS boolean
    LANGUAGE sql STABLE
    RETURN current_setting('idemkey_state.keyed', true) <> '';
COMMENT ON FUNCTION idemkey.names_key IS
    'internal: true if this transaction says that it is under a key';

-- The server plans a trigger's WHEN clause at each statement's first row, and replaces a call of an immutable
-- function by its result.  So this function is declared immutable, to run once for a statement.  No record that
-- the statement has seen can be rolled back while it runs.
CREATE FUNCTION idemkey.held_key() RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
    RETURN idemkey.names_key() IS TRUE AND idemkey.holds_key();
END
$$;
COMMENT ON FUNCTION idemkey.held_key IS
    'internal: whether the first row of a statement was written under a key';

-- A foreign key's action is known by the statement that the server makes for it.
CREATE FUNCTION idemkey.is_foreign_key_action() RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    context text;
BEGIN
    GET DIAGNOSTICS context = PG_CONTEXT;
    RETURN split_part(context, E'\n', 2) ~ '(DELETE FROM|UPDATE) (ONLY )*".*" (SET .* )*WHERE \$[0-9]+\S* OPERATOR\(';
END
$$;
COMMENT ON FUNCTION idemkey.is_foreign_key_action IS
    'internal: whether the statement that is writing is ON DELETE or ON UPDATE of a foreign key';

CREATE FUNCTION idemkey.unkeyed() RETURNS boolean
    LANGUAGE sql VOLATILE
    RETURN CASE WHEN idemkey.names_key() IS TRUE AND (idemkey.held_key() OR idemkey.holds_key()) THEN false
        ELSE pg_trigger_depth() = 0 OR NOT idemkey.is_foreign_key_action() END;
COMMENT ON FUNCTION idemkey.unkeyed IS
    'internal: whether a write made now would have no key';

-- Being a superuser does not count as membership.
CREATE FUNCTION idemkey.is_member(roles text[]) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN EXISTS (
        WITH RECURSIVE held (role) AS (
            SELECT to_regrole(quote_ident(CURRENT_USER))::oid
            UNION SELECT roleid FROM held JOIN pg_auth_members ON member = role)
        SELECT FROM held WHERE pg_get_userbyid(role) = ANY (roles));
END
$$;
COMMENT ON FUNCTION idemkey.is_member IS
    'internal: whether the current user is a member of any of the roles';

CREATE FUNCTION idemkey.is_lifted(tables oid[], exempt_roles text[]) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN idemkey.is_allowed(tables) OR exempt_roles <> '{}' AND idemkey.is_member(exempt_roles);
END
$$;
COMMENT ON FUNCTION idemkey.is_lifted IS
    'internal: whether the current user may write without a key';

-- As held_key() does, this runs once for a statement.  It only saves queueing a trigger that would let each row pass.
CREATE FUNCTION idemkey.was_lifted(target regclass, exempt_roles text[]) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
    IF idemkey.names_key() THEN
        RETURN false;
    END IF;
    RETURN idemkey.is_lifted(ARRAY[target::pg_catalog.oid], exempt_roles);
END
$$;
COMMENT ON FUNCTION idemkey.was_lifted IS
    'internal: true if a guard was lifted for the first row of a statement';

-- The setting idemkey_state.warned keeps a statement from being warned of a table for each row.
CREATE FUNCTION idemkey.warning_mark(written oid) RETURNS text
    LANGUAGE sql STABLE
    RETURN encode(timestamptz_send(statement_timestamp()) || oidsend(written), 'hex');
COMMENT ON FUNCTION idemkey.warning_mark IS
    'internal: identifies the writes of the client''s present statement to a table';

CREATE FUNCTION idemkey.has_warned(written oid, mode text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN mode = 'warn' AND current_setting('idemkey_state.warned', true) = idemkey.warning_mark(written);
COMMENT ON FUNCTION idemkey.has_warned IS
    'internal: true if a guard that only warns has nothing more to say in this statement';

CREATE FUNCTION idemkey.judge_unkeyed(written oid, command text, mode text, exempt_roles text[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    tables oid[];
    message text;
    hint text := 'Write through idemkey.insert() or idemkey.execute(), or after an idemkey.claim() that was not replayed.';
BEGIN
    tables := written || ARRAY(
        SELECT relid::oid FROM pg_partition_ancestors(written) WITH ORDINALITY AS a (relid, n)
        WHERE n > 1 AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relid AND tgname = 'idemkey_guard') ORDER BY n);
    IF idemkey.is_lifted(tables, exempt_roles) THEN
        RETURN;
    END IF;

    message := format('%s protected table %s has no idempotency key',
        CASE command WHEN 'INSERT' THEN 'insert into' WHEN 'UPDATE' THEN 'update of' ELSE 'delete from' END,
        tables[cardinality(tables)]::regclass);
    IF mode <> 'warn' THEN
        RAISE USING ERRCODE = 'IK005', MESSAGE = message, HINT = hint,
            SCHEMA = (pg_identify_object_as_address('pg_class'::regclass, written, 0)).object_names[1],
            TABLE = (pg_identify_object_as_address('pg_class'::regclass, written, 0)).object_names[2];
    END IF;
    RAISE WARNING USING ERRCODE = 'IK005', MESSAGE = message, HINT = hint;
    PERFORM set_config('idemkey_state.warned', idemkey.warning_mark(written), true);
END
$$;
COMMENT ON FUNCTION idemkey.judge_unkeyed IS
    'internal: refuse or warn of a write that has no key, unless it is allowed';

-- This can run for each row, and a SET clause would double its cost.  So it qualifies every name.
CREATE FUNCTION idemkey.guard() RETURNS trigger
    LANGUAGE plpgsql
AS $$
BEGIN
    IF TG_WHEN OPERATOR(pg_catalog.<>) 'AFTER' OR TG_NARGS OPERATOR(pg_catalog.<>) 2 THEN
        RAISE 'idemkey.guard() must be installed by idemkey.protect()' USING ERRCODE = '39P01';
    ELSIF idemkey.has_warned(TG_RELID, TG_ARGV[0]) IS NOT TRUE THEN
        PERFORM idemkey.judge_unkeyed(TG_RELID, TG_OP, TG_ARGV[0], TG_ARGV[1]::pg_catalog.text[]);
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idemkey.guard IS
    'internal: the trigger of a protected table';

-- tgargs has a zero byte after each argument.  The masks are TRIGGER_TYPE_*.
CREATE FUNCTION idemkey.guard_children() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.judge_unkeyed(TG_RELID, TG_OP, mode,
        convert_from(substr(tgargs, mode_end + 1, length(tgargs) - mode_end - 1), getdatabaseencoding())::text[])
    FROM pg_trigger, position('\x00'::bytea IN tgargs) AS mode_end, encode(substr(tgargs, 1, mode_end - 1), 'escape') AS mode
    WHERE tgrelid = TG_RELID AND tgname = 'idemkey_guard' AND tgenabled IN ('O', 'A') AND mode <> 'off'
        AND idemkey.has_warned(TG_RELID, mode) IS NOT TRUE
        AND tgtype::integer & CASE TG_OP WHEN 'UPDATE' THEN 16 ELSE 8 END <> 0
        AND EXISTS (SELECT FROM changed) AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = TG_RELID);
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idemkey.guard_children IS
    'internal: the statement trigger of a protected table';
