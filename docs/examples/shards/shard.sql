-- Run on every shard.  Each has its own ledger, beside its rows.
CREATE EXTENSION idemkey;

-- The tenants that this shard has.  move-tenant sets leaving_for.
CREATE TABLE tenants (tenant text PRIMARY KEY, leaving_for integer);

-- Ids come from no sequence, so that they stay unique when rows move.
CREATE TABLE orders (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    tenant text NOT NULL,
    number bigint NOT NULL,
    amount integer NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON orders (tenant);

CREATE FUNCTION place_order(tenant text, key text, request jsonb,
    OUT result jsonb, OUT replayed boolean)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp
AS $$
BEGIN
    -- The proxy's directory may be out of date, and a shard that no longer has
    -- the tenant's records would apply a retry again.  A move waits for this lock.
    PERFORM FROM tenants AS t WHERE t.tenant = $1 AND leaving_for IS NULL FOR SHARE;
    IF NOT FOUND THEN
        RAISE 'tenant % is moving', tenant USING ERRCODE = 'serialization_failure';
    END IF;

    SELECT * INTO result, replayed
    FROM idemkey.insert('orders', key, request || jsonb_build_object('tenant', tenant), tenant);
END
$$;
REVOKE ALL ON FUNCTION place_order FROM PUBLIC;
