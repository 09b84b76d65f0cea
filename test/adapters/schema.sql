-- The tables of each test application.  The guard refuses a write that escapes its claim.
CREATE TABLE orders (
    id serial PRIMARY KEY,
    owner text NOT NULL,
    item text NOT NULL CHECK (item <> 'invalid'),
    paid integer NOT NULL DEFAULT 0
);
SELECT idemkey.protect('orders', commands => '{insert, update}');

CREATE FUNCTION fail(code text) RETURNS integer LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'a secret' USING ERRCODE = code;
END
$$;

-- A test holds up a handler with advisory lock 1, and a commit with advisory lock 2.
CREATE FUNCTION pause(lock integer) RETURNS integer LANGUAGE sql AS $$
    SELECT lock FROM pg_advisory_xact_lock_shared(lock)
$$;

CREATE FUNCTION at_commit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pause(2), CASE WHEN NEW.item ~ '^fail ' THEN fail(substr(NEW.item, 6)) END;
    IF NEW.item ~ '^warn ' THEN
        RAISE WARNING '%', NEW.item;
    END IF;
    RETURN NULL;
END
$$;
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON orders INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION at_commit();

-- This table has no guard, so a write that escapes shows.
CREATE TABLE notes (note text);

-- The ledger of the benchmark's hand-written middleware
CREATE TABLE keys (scope text, key text, hash text, response text, PRIMARY KEY (scope, key));
