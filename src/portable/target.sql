-- Checks on the tables that a keyed write uses.

CREATE FUNCTION idemkey.is_plain_table(kind "char", persistence "char", has_rules boolean) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN kind = 'r' AND persistence = 'p' AND NOT has_rules;
COMMENT ON FUNCTION idemkey.is_plain_table IS
    'internal: whether a relation of pg_class is a logged table that takes its own inserts';

-- List a relation, the tables under it if it is a view, and perhaps their partitions and children.
CREATE FUNCTION idemkey.tables_under(root oid, with_children boolean, only_as_invoker boolean DEFAULT false)
RETURNS SETOF oid
    LANGUAGE plpgsql STABLE ROWS 5 SET search_path = pg_catalog, pg_temp SET jit = off SET plan_cache_mode = force_generic_plan
    SET enable_seqscan = off
AS $$
BEGIN
    RETURN QUERY
    WITH RECURSIVE under (relation) AS (
        SELECT root
        UNION
        SELECT next FROM under, LATERAL (
            SELECT inhrelid FROM pg_inherits WHERE inhparent = relation AND with_children
            UNION ALL
            SELECT refobjid FROM pg_class AS c JOIN pg_rewrite AS r ON ev_class = c.oid
            JOIN pg_depend ON (classid, objid, refclassid) = (r.tableoid, r.oid, c.tableoid)
            WHERE c.oid = relation AND relkind <> 'm' AND (NOT only_as_invoker OR (
                SELECT option_value::boolean FROM pg_options_to_table(reloptions) WHERE option_name = 'security_invoker'))
        ) AS below (next))
    TABLE under;
END
$$;
COMMENT ON FUNCTION idemkey.tables_under IS
    'internal: the relations that a statement can reach by naming one';

CREATE FUNCTION idemkey.check_scope(target oid, writes boolean) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    filtered name := (
        SELECT relname FROM idemkey.tables_under(target, false, NOT writes) AS under
        JOIN pg_class ON oid = under WHERE row_security_active(under) LIMIT 1);
BEGIN
    IF filtered IS NOT NULL THEN
        RAISE 'keyed % table "%" needs a scope', CASE WHEN writes THEN 'write to' ELSE 'read of' END, filtered
            USING ERRCODE = 'IK004', DETAIL = 'Row-level security applies to the table.',
                HINT = 'Pass the authenticated tenant or user as "scope", or set idemkey.scope.';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_scope IS
    'internal: for a key with no scope, refuse a table to which row-level security applies';

-- The lock shows which of the tables under the target were written.  Reading pg_locks is
-- slow, so we do it only for a table that is not logged.
CREATE FUNCTION idemkey.check_logged(target oid, is_written boolean) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
    SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    unsafe record;
BEGIN
    FOR unsafe IN
        SELECT oid, relname, relkind, relpersistence FROM pg_class
        WHERE oid = ANY (CASE WHEN is_written THEN ARRAY(SELECT idemkey.tables_under(target, true)) ELSE ARRAY[target] END)
            AND (relkind = 'f' OR relpersistence <> 'p' AND relkind IN ('r', 'p'))
    LOOP
        IF unsafe.oid = target OR EXISTS (
            SELECT FROM pg_locks WHERE (pid, relation, mode) = (pg_backend_pid(), unsafe.oid, 'RowExclusiveLock')
        ) THEN
            PERFORM idemkey.refuse_table(CASE WHEN unsafe.relkind = 'f' THEN 'foreign'
                WHEN unsafe.relpersistence = 'u' THEN 'unlogged' ELSE 'temporary' END, unsafe.relname);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.check_logged IS
    'internal: refuse a write to a foreign, unlogged or temporary table, before or after it is made';
