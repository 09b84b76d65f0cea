-- Running a statement twice, for users' test suites.  It must run under the
-- caller's search_path, so the functions that lead to it qualify every name.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Return a mark for each table, which changes when this transaction writes to the table.
CREATE FUNCTION idemkey.write_marks() RETURNS jsonb
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT jsonb_object_agg(oid, concat_ws(' ', relfilenode, pg_stat_get_xact_tuples_inserted(oid),
        pg_stat_get_xact_tuples_updated(oid), pg_stat_get_xact_tuples_deleted(oid),
        CASE WHEN NOT current_setting('track_counts')::boolean THEN clock_timestamp() END))
    FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'm')
$$;
COMMENT ON FUNCTION idemkey.write_marks IS
    'internal: what this transaction has written so far';

CREATE FUNCTION idemkey.written_since(marks jsonb) RETURNS oid[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(array_agg(key::oid), '{}')
    FROM jsonb_each(marks) AS old FULL JOIN jsonb_each(idemkey.write_marks()) AS new USING (key)
    WHERE old.value IS DISTINCT FROM new.value
$$;
COMMENT ON FUNCTION idemkey.written_since IS
    'internal: the tables that this transaction has written since';

CREATE FUNCTION idemkey.run_whole(statement text) RETURNS void
    LANGUAGE plpgsql
AS $$
BEGIN
    EXECUTE statement;
    SET CONSTRAINTS ALL IMMEDIATE;
    SET CONSTRAINTS ALL DEFERRED;
END
$$;
COMMENT ON FUNCTION idemkey.run_whole IS
    'internal: run a statement, and the triggers that its commit would fire';

CREATE FUNCTION idemkey.run_and_undo(statement text, OUT tables oid[], OUT image jsonb, OUT error text)
    LANGUAGE plpgsql
AS $$
DECLARE
    marks pg_catalog.jsonb := idemkey.write_marks();
BEGIN
    BEGIN
        PERFORM idemkey.run_whole(statement);
    EXCEPTION WHEN OTHERS THEN
        error := SQLERRM;
        RETURN;
    END;
    tables := idemkey.written_since(marks);
    image := idemkey.rows_image(tables);
    RAISE SQLSTATE 'IKUND';
EXCEPTION WHEN SQLSTATE 'IKUND' THEN
    RETURN;
END
$$;
COMMENT ON FUNCTION idemkey.run_and_undo IS
    'internal: the tables that a statement writes, as it would leave them';

-- A second run that fails gives one row, which has only the error as its summary.
CREATE FUNCTION idemkey.run_twice(statement text)
RETURNS TABLE (
    table_name text,
    rows_added bigint,
    rows_removed bigint,
    added jsonb,
    removed jsonb,
    summary text
)
    LANGUAGE plpgsql
AS $$
DECLARE
    second record;
    before pg_catalog.jsonb;
    twin pg_catalog.jsonb;
BEGIN
    IF statement IS NULL THEN
        RAISE 'statement must not be null' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    PERFORM idemkey.run_whole(statement);
    SELECT * INTO second FROM idemkey.run_and_undo(statement);

    IF second.error IS NOT NULL THEN
        summary := second.error;
        RETURN NEXT;
    ELSE
        before := idemkey.rows_image(second.tables);
        IF EXISTS (
            SELECT FROM idemkey.changed_rows(before, second.image) AS c
            WHERE least(c.rows_added, c.rows_removed) OPERATOR(pg_catalog.>) 0
        ) THEN
            twin := (idemkey.run_and_undo(statement)).image;
        END IF;
        RETURN QUERY SELECT * FROM idemkey.changed_rows(before, second.image, twin);
    END IF;
    RAISE SQLSTATE 'IKUND';
EXCEPTION WHEN SQLSTATE 'IKUND' THEN
    RETURN;
END
$$;
COMMENT ON FUNCTION idemkey.run_twice IS
    'internal: what the second of two runs of a statement does';

CREATE FUNCTION idemkey.check_replay(statement text)
RETURNS TABLE (table_name text, rows_added bigint, rows_removed bigint, added jsonb, removed jsonb)
    LANGUAGE plpgsql ROWS 2
AS $$
DECLARE
    summary pg_catalog.text;
BEGIN
    FOR table_name, rows_added, rows_removed, added, removed, summary IN
        SELECT * FROM idemkey.run_twice(statement)
    LOOP
        IF table_name IS NULL THEN
            RAISE WARNING 'second run changed nothing, because it failed: %', summary;
        ELSE
            RETURN NEXT;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.check_replay IS
    'run a statement twice and undo both, giving each table that the second run changed';

-- pgTAP is wherever the caller's search_path finds it, as for any assertion.
CREATE FUNCTION idemkey.is_idempotent(statement text, description text DEFAULT NULL)
RETURNS text
    LANGUAGE plpgsql
AS $$
DECLARE
    problems pg_catalog.text;
    verdict pg_catalog.text;
BEGIN
    IF pg_catalog.to_regprocedure('ok(boolean, pg_catalog.text)') IS NULL THEN
        RAISE 'idemkey.is_idempotent() needs pgTAP' USING ERRCODE = 'undefined_function',
            HINT = 'Run CREATE EXTENSION pgtap and have it on the search_path, or use idemkey.check_replay().';
    END IF;

    BEGIN
        SELECT pg_catalog.string_agg(pg_catalog.concat('The second run ',
            CASE WHEN table_name IS NULL THEN 'failed: ' ELSE 'changed ' END, summary), E'\n')
        INTO problems FROM idemkey.run_twice(statement);
    EXCEPTION WHEN OTHERS THEN
        problems := pg_catalog.concat('It could not be tried: ', SQLERRM);
    END;

    verdict := ok(problems IS NULL, coalesce(description, 'a second run changes nothing'));
    IF problems IS NULL THEN
        RETURN verdict;
    END IF;
    RETURN pg_catalog.concat(verdict, E'\n', diag(problems));
END
$$;
COMMENT ON FUNCTION idemkey.is_idempotent IS
    'a pgTAP assertion that a second run of a statement succeeds, and changes no table';
