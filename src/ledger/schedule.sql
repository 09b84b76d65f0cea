-- When purge must next read each part of the ledger.  See schedule.c.

SET LOCAL search_path = pg_catalog, pg_temp;

-- It has block numbers, which mean nothing in another database.  Being unlogged, it
-- is neither replicated nor published, and it is not dumped.
CREATE UNLOGGED TABLE idemkey.schedule (
    due_at timestamptz NOT NULL,
    first_block bigint,
    ledger_version text
) USING heap;
CREATE INDEX schedule_due ON idemkey.schedule (due_at);
COMMENT ON INDEX idemkey.schedule_due IS
    'internal: finds the parts of the ledger that purge must read';
COMMENT ON TABLE idemkey.schedule IS
    'internal: when purge must next read each part of the ledger';

CREATE FUNCTION idemkey.schedule_record() RETURNS trigger
    LANGUAGE c
    AS 'MODULE_PATHNAME', 'idemkey_schedule_record';
COMMENT ON FUNCTION idemkey.schedule_record IS
    'internal: tell purge of a record that was written by SQL';

CREATE TRIGGER schedule AFTER INSERT OR UPDATE ON idemkey.ledger
    FOR EACH ROW EXECUTE FUNCTION idemkey.schedule_record();
COMMENT ON TRIGGER schedule ON idemkey.ledger IS
    'internal: lets purge find the records that a restore or a subscription writes';
ALTER TABLE idemkey.ledger ENABLE ALWAYS TRIGGER schedule;

-- The schedule of an empty ledger is complete.
INSERT INTO idemkey.schedule (due_at, ledger_version)
    SELECT 'infinity', format('%s/%s', pg_relation_filenode(tgrelid), xmin)
    FROM pg_trigger
    WHERE tgrelid = 'idemkey.ledger'::regclass::oid AND tgname = 'schedule'
        AND NOT EXISTS (SELECT FROM idemkey.ledger);
