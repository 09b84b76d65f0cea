-- The requests of enqueued effects.  outbox.h describes the columns.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE TABLE idemkey.outbox (
    due_at timestamptz NOT NULL,
    in_doubt boolean NOT NULL,
    key @extschema@.idemkey NOT NULL,
    scope text COLLATE "C" NOT NULL,
    operation text COLLATE "C" NOT NULL,
    request jsonb NOT NULL,
    writer text COLLATE "C" NOT NULL DEFAULT '',
    PRIMARY KEY (key, scope)
) USING heap;
CREATE INDEX outbox_due ON idemkey.outbox (operation, writer, in_doubt, due_at);
COMMENT ON INDEX idemkey.outbox_due IS
    'internal: finds the effects that take() may lease';
COMMENT ON TABLE idemkey.outbox IS
    'internal: the request of each enqueued effect, until it is settled';
SELECT pg_extension_config_dump('idemkey.outbox', '');

-- This is outbox_writer() of outbox.c.
CREATE FUNCTION idemkey.outbox_writer(role text, shared_with text, in_shared_role boolean) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN quote_ident(role) || CASE WHEN coalesce(shared_with, '') = '' THEN ''
        ELSE CASE WHEN in_shared_role THEN ' in ' ELSE ' not in ' END || quote_ident(shared_with) END;
COMMENT ON FUNCTION idemkey.outbox_writer IS
    'internal: all that decides which roles may take an effect';
