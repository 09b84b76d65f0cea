-- Keeping a table's policy in force when the table gets another name.  See rename.c.

SET LOCAL search_path = pg_catalog, pg_temp;

-- The old name keeps its policy, for the records that have that name and for a
-- table that may take its place.
CREATE FUNCTION idemkey.copy_policy(old idemkey.policy, new_name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- Insert an empty row and update it, to bypass merge_setting().
    LOCK TABLE idemkey.policy IN SHARE ROW EXCLUSIVE MODE;
    INSERT INTO idemkey.policy (operation) VALUES (new_name) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        UPDATE idemkey.policy
        SET (retention, tombstone, key_prefixes, require_scope, shared_with, on_busy, lease, max_attempts,
            on_lapse, owner, frozen, retry_for) = (old.retention, old.tombstone, old.key_prefixes, old.require_scope,
            old.shared_with, old.on_busy, old.lease, old.max_attempts, old.on_lapse, old.owner, old.frozen, old.retry_for)
        WHERE operation = new_name;
        RAISE NOTICE 'policy of % is copied to %', old.operation, new_name;
    ELSIF EXISTS (
        SELECT FROM idemkey.policy AS p WHERE operation = new_name
            AND to_jsonb(p) - '{operation, target}'::text[] <> to_jsonb(old) - '{operation, target}'::text[]
    ) THEN
        RAISE WARNING 'policy of % no longer applies to the table', old.operation
            USING DETAIL = format('Its new name, %s, already has another policy.', new_name);
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.copy_policy IS
    'internal: give a table''s new name the policy of its old one';

--@ extension
-- An empty table name stands for all in the schema.
CREATE FUNCTION idemkey.copy_policies(old_schema text, old_table text, new_schema text, new_table text)
RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
    SELECT count(idemkey.copy_policy(p, idemkey.operation_name(
        format('%I.%I', new_schema, coalesce(nullif(new_table, ''), relname)))))
    FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace
    JOIN idemkey.policy AS p ON p.operation = idemkey.operation_name(format('%I.%I', nspname, relname))
    WHERE nspname = old_schema AND old_table IN ('', relname) AND relkind IN ('r', 'p', 'v')
$$;
COMMENT ON FUNCTION idemkey.copy_policies IS
    'internal: give the new names of tables the policies of their old ones';

CREATE FUNCTION idemkey.follow_rename() RETURNS event_trigger
    LANGUAGE c
    AS 'MODULE_PATHNAME', 'idemkey_follow_rename';
COMMENT ON FUNCTION idemkey.follow_rename IS
    'internal: keep the policy of a table that is renamed or moved';

-- ALTER INDEX can rename a table too.
CREATE EVENT TRIGGER idemkey_follow_rename ON ddl_command_start
    WHEN TAG IN ('ALTER TABLE', 'ALTER VIEW', 'ALTER INDEX', 'ALTER SCHEMA')
    EXECUTE FUNCTION idemkey.follow_rename();
COMMENT ON EVENT TRIGGER idemkey_follow_rename IS
    'keep the policy of a table that is renamed or moved';
ALTER EVENT TRIGGER idemkey_follow_rename ENABLE ALWAYS;
--@ portable
-- Only a superuser may create an event trigger, so the portable edition notes each policy's
-- table, and copies the policy once it finds that the table has another name.
--
-- A restore changes every OID.  It also computes a generated column afresh, as does any update
-- of "operation".  This function is declared immutable so that the column can be generated.
CREATE FUNCTION idemkey.table_named(operation text) RETURNS oid
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    SELECT oid FROM pg_class
    WHERE strpos($1, '.') > 0 AND strpos($1, replace(relname, '"', '""')) > 0
        AND idemkey.operation_name(format('%s.%I', relnamespace::regnamespace, relname)) = $1
$$;
COMMENT ON FUNCTION idemkey.table_named IS
    'internal: the table whose inserts have an operation, or null';

IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = 'idemkey.policy'::regclass AND attname = 'target') THEN
    ALTER TABLE idemkey.policy ADD target oid GENERATED ALWAYS AS (idemkey.table_named(operation)) STORED;
END IF;
CREATE INDEX policy_target ON idemkey.policy (target);
COMMENT ON INDEX idemkey.policy_target IS
    'internal: finds the policy of a table that has been renamed';

-- We also note the table of the policy "name", in case it was created after that policy.
CREATE FUNCTION idemkey.follow_renames(name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    stale record;
BEGIN
    FOR stale IN
        SELECT p AS policy, identity FROM idemkey.policy AS p, pg_identify_object('pg_class'::regclass, target, 0)
        WHERE CASE WHEN identity IS NOT NULL THEN idemkey.operation_name(identity) <> operation
            WHEN operation = $1 THEN idemkey.table_named(operation) IS NOT NULL END
            AND (target IS NOT NULL OR operation = $1)
    LOOP
        IF stale.identity IS NOT NULL THEN
            PERFORM idemkey.copy_policy(stale.policy, idemkey.operation_name(stale.identity));
        END IF;
        UPDATE idemkey.policy SET operation = operation WHERE operation = (stale.policy).operation;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.follow_renames IS
    'internal: copy the policies of the tables that have been renamed or moved';
--@ end
