-- The requests of enqueued effects.  See outbox.c.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE TABLE idemkey.outbox (
    due_at timestamptz NOT NULL,
    in_doubt boolean NOT NULL,
    key @extschema@.idemkey NOT NULL,
    scope text COLLATE "C" NOT NULL,
    operation text COLLATE "C" NOT NULL,
    request jsonb NOT NULL,
    PRIMARY KEY (key, scope)
) USING heap;
CREATE INDEX outbox_due ON idemkey.outbox (operation, in_doubt, due_at);
COMMENT ON INDEX idemkey.outbox_due IS
    'internal: finds the effects that take() may lease';
COMMENT ON TABLE idemkey.outbox IS
    'internal: the request of each enqueued effect, until it is settled';
SELECT pg_extension_config_dump('idemkey.outbox', '');
