-- The namespace of downstream keys, stored so that it travels with the records.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE TABLE idemkey.namespace (
    name text NOT NULL,
    set_at timestamptz NOT NULL
) USING heap;
ALTER TABLE idemkey.namespace REPLICA IDENTITY FULL;
COMMENT ON TABLE idemkey.namespace IS
    'internal: the name that set_namespace() was given';
SELECT pg_extension_config_dump('idemkey.namespace', '');

--@ extension
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON idemkey.namespace
    FOR EACH ROW EXECUTE FUNCTION idemkey.policy_changed();
COMMENT ON TRIGGER changed ON idemkey.namespace IS
    'internal: keeps the copy in each session current';
ALTER TABLE idemkey.namespace ENABLE ALWAYS TRIGGER changed;
--@ end

CREATE FUNCTION idemkey.set_namespace(name text) RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
--@ portable
    SELECT idemkey.check_operator('set_namespace');
--@ end
    SELECT idemkey.check_setting('name', $1, coalesce(octet_length($1) <= 255, false),
        'It must be at most 255 bytes.');
    INSERT INTO idemkey.namespace VALUES ($1, clock_timestamp());
    SELECT idemkey.record_override('set_namespace', NULL, $1);
$$;
COMMENT ON FUNCTION idemkey.set_namespace IS
    'store the name from which downstream keys are derived';
