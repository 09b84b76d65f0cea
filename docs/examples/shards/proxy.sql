-- Run on the proxy, with psql variables shard0, shard1 and shard2 set to the
-- shards' connection strings.  It needs PL/Proxy 2.10, but not idemkey.
CREATE EXTENSION plproxy;

-- Without modular_mapping, the number of shards must be a power of two.
CREATE SERVER shards FOREIGN DATA WRAPPER plproxy
    OPTIONS (modular_mapping '1', p0 :'shard0', p1 :'shard1', p2 :'shard2');
CREATE USER MAPPING FOR PUBLIC SERVER shards;

CREATE TABLE directory (tenant text PRIMARY KEY, shard integer NOT NULL);

CREATE FUNCTION shard_of(tenant text) RETURNS integer
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = public, pg_temp
AS $$
DECLARE
    found_shard integer := (SELECT shard FROM directory AS d WHERE d.tenant = $1);
BEGIN
    IF found_shard IS NULL THEN
        RAISE 'tenant % does not exist', tenant USING ERRCODE = 'no_data_found';
    END IF;
    RETURN found_shard;
END
$$;

-- Calls the function of the same name on the tenant's shard, which commits it.
CREATE FUNCTION place_order(tenant text, key text, request jsonb,
    OUT result jsonb, OUT replayed boolean)
LANGUAGE plproxy
AS $$
    CLUSTER 'shards';
    RUN ON shard_of(tenant);
$$;
