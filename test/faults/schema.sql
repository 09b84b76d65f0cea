-- Nothing here stops an order's number from being there twice.
CREATE TABLE orders (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    number bigint NOT NULL,
    amount integer NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

-- The usual hand-written ledger, as a control
CREATE TABLE peer_ledger (scope text, key text, result jsonb, PRIMARY KEY (scope, key));

CREATE FUNCTION peer_insert(in_scope text, in_key text, request jsonb,
    OUT answer jsonb, OUT replayed boolean)
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO peer_ledger VALUES (in_scope, in_key) ON CONFLICT DO NOTHING;
    replayed := NOT FOUND;
    IF replayed THEN
        SELECT result INTO answer FROM peer_ledger WHERE (scope, key) = (in_scope, in_key);
        RETURN;
    END IF;
    INSERT INTO orders (number, amount)
    VALUES ((request->'number')::bigint, (request->'amount')::integer)
    RETURNING to_jsonb(orders) INTO answer;
    UPDATE peer_ledger SET result = answer WHERE (scope, key) = (in_scope, in_key);
END
$$;

GRANT SELECT, INSERT, UPDATE ON orders, peer_ledger TO shop;
