CREATE EXTENSION IF NOT EXISTS idemkey;

-- The ids start above 2^53, where a JavaScript number or a float64 would round them.
CREATE TABLE orders (
    id bigint GENERATED ALWAYS AS IDENTITY (START 9007199254740993) PRIMARY KEY,
    cart_id text NOT NULL,
    amount_cents bigint NOT NULL CHECK (amount_cents > 0)
);
