-- Guarding the rows of a protected table's inheritance children.  See guard.c.

SET LOCAL search_path = pg_catalog, pg_temp;

--@ extension
CREATE FUNCTION idemkey.guard_children() RETURNS trigger
    LANGUAGE c
    AS 'MODULE_PATHNAME', 'idemkey_guard_children';
COMMENT ON FUNCTION idemkey.guard_children IS
    'internal: the statement trigger of a protected table';
--@ end

-- We create these triggers even if the table has no children, since it may get some.
CREATE FUNCTION idemkey.protect_children(target regclass, commands text[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    event text;
BEGIN
    FOR event IN
        SELECT DISTINCT lower(command) FROM unnest(commands) AS command, pg_class
        WHERE oid = target AND relkind = 'r' AND lower(command) IN ('update', 'delete')
    LOOP
        EXECUTE format(
            'CREATE OR REPLACE TRIGGER idemkey_guard_%1$s AFTER %1$s ON %2$s'
            ' REFERENCING OLD TABLE AS changed FOR EACH STATEMENT WHEN (idemkey.unkeyed())'
            ' EXECUTE FUNCTION idemkey.guard_children()', event, target);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.protect_children IS
    'internal: add the statement triggers of a guard';
