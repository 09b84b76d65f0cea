-- A session remembers the statements that execute() has read.  A setting would not do for that, since any role could
-- plant a template in it.  Instead we prepare a call of read_statement(), which the planner replaces by its result.

-- The server keeps a prepared statement's source, and "source" is that of the one named "name", if there is one.
-- The server would plan the call again under another search_path, so ours also keeps the result.
CREATE FUNCTION idemkey.recall_statement(statement text, name text, source text) RETURNS idemkey.reading
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ours text := format('PREPARE %I AS SELECT idemkey.read_statement(%L) AS reading', name, statement);
    kept record;
BEGIN
    IF source IS DISTINCT FROM ours THEN
        IF octet_length(statement) > 10000 THEN
            RETURN idemkey.read_statement(statement);
        END IF;
        PERFORM idemkey.forget_statements(name);
        EXECUTE ours;
    END IF;
    EXECUTE format('EXECUTE %I', name) INTO kept;
    RETURN kept.reading;
END
$$;
COMMENT ON FUNCTION idemkey.recall_statement IS
    'internal: read_statement(), unless the statement is among the session''s last 50';

CREATE FUNCTION idemkey.forget_statements(name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    doomed text;
BEGIN
    FOR doomed IN
        SELECT kept.name FROM (
            SELECT p.name, row_number() OVER (ORDER BY prepare_time DESC) AS age
            FROM pg_prepared_statements AS p WHERE p.name ~ '^idemkey -*[0-9]+$') AS kept
        WHERE kept.name = $1 OR age >= 50
    LOOP
        EXECUTE format('DEALLOCATE %I', doomed);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.forget_statements IS
    'internal: make room for recall_statement() to prepare a statement under a name';
