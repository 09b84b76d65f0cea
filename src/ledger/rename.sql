-- Keeping a table's policy in force when the table gets another name.  See rename.c.

SET LOCAL search_path = pg_catalog, pg_temp;

-- The old name keeps its policy, for the records that have that name and for a
-- table that may take its place.  An empty table name stands for all in the schema.
CREATE FUNCTION idemkey.copy_policies(old_schema text, old_table text, new_schema text, new_table text)
RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    copy idemkey.policy;
    renamed record;
BEGIN
    FOR renamed IN
        SELECT p AS policy, idemkey.operation_name(
            format('%I.%I', new_schema, coalesce(nullif(new_table, ''), relname))) AS operation
        FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace
        JOIN idemkey.policy AS p
            ON p.operation = idemkey.operation_name(format('%I.%I', nspname, relname))
        WHERE nspname = old_schema AND old_table IN ('', relname) AND relkind IN ('r', 'p', 'v')
    LOOP
        copy := renamed.policy;
        copy.operation := renamed.operation;
        LOCK TABLE idemkey.policy IN SHARE ROW EXCLUSIVE MODE;
        IF NOT EXISTS (SELECT FROM idemkey.policy WHERE operation = copy.operation) THEN
            -- Insert an empty row and update it, to bypass merge_setting().
            INSERT INTO idemkey.policy (operation) VALUES (copy.operation);
            UPDATE idemkey.policy
            SET (operation, retention, tombstone, key_prefixes, require_scope, shared_with, on_busy,
                lease, max_attempts, on_lapse, owner, frozen) = (SELECT (copy).*)
            WHERE operation = copy.operation;
            RAISE NOTICE 'policy of % is copied to %', (renamed.policy).operation, copy.operation;
        ELSIF NOT EXISTS (SELECT FROM idemkey.policy AS p WHERE p = copy) THEN
            RAISE WARNING 'policy of % no longer applies to the table', (renamed.policy).operation
                USING DETAIL = format('Its new name, %s, already has another policy.', copy.operation);
        END IF;
    END LOOP;
END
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
