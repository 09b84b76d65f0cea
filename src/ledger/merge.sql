-- Loading another database's settings over this one's, as a data-only restore or a
-- subscription does.  A unique violation would fail the one and stall the other.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Merge an inserted row into any existing one.  The new settings win, except that we
-- never shorten a retention or a tombstone.  If this database has keys of its own,
-- that includes the lengths inherited from '*'.  The arriving keys may be of any
-- operation, so the tombstone of an arriving '*' becomes the minimum for all.
CREATE FUNCTION idemkey.merge_setting() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    CASE TG_TABLE_NAME
    WHEN 'namespace' THEN
        DELETE FROM idemkey.namespace;
        RETURN NEW;
    WHEN 'revoked_prefixes' THEN
        PERFORM FROM idemkey.revoked_prefixes WHERE prefix = NEW.prefix;
    WHEN 'policy' THEN
        IF EXISTS (SELECT FROM idemkey.first_write) THEN
            SELECT CASE WHEN NEW.retention < retention THEN retention ELSE NEW.retention END,
                CASE WHEN NEW.tombstone < tombstone THEN tombstone ELSE NEW.tombstone END
            INTO NEW.retention, NEW.tombstone
            FROM idemkey.policies WHERE operation IN (NEW.operation, '*')
            ORDER BY operation = '*' LIMIT 1;
            UPDATE idemkey.policy SET tombstone = NEW.tombstone
            WHERE NEW.operation = '*' AND tombstone < NEW.tombstone;
        END IF;
        UPDATE idemkey.policy SET
            retention = greatest(NEW.retention, retention),
            tombstone = greatest(NEW.tombstone, tombstone),
            key_prefixes = coalesce(NEW.key_prefixes, key_prefixes),
            require_scope = coalesce(NEW.require_scope, require_scope),
            shared_with = coalesce(NEW.shared_with, shared_with),
            on_busy = coalesce(NEW.on_busy, on_busy),
            lease = coalesce(NEW.lease, lease),
            max_attempts = coalesce(NEW.max_attempts, max_attempts),
            on_lapse = coalesce(NEW.on_lapse, on_lapse),
            owner = coalesce(NEW.owner, owner),
            frozen = coalesce(NEW.frozen, frozen),
            retry_for = coalesce(NEW.retry_for, retry_for)
        WHERE operation = NEW.operation;
    END CASE;
    RETURN CASE WHEN NOT FOUND THEN NEW END;
END
$$;
COMMENT ON FUNCTION idemkey.merge_setting IS
    'internal: combine a row that is inserted with the one that it would conflict with';

CREATE TRIGGER merge BEFORE INSERT ON idemkey.namespace
    FOR EACH ROW EXECUTE FUNCTION idemkey.merge_setting();
CREATE TRIGGER merge BEFORE INSERT ON idemkey.revoked_prefixes
    FOR EACH ROW EXECUTE FUNCTION idemkey.merge_setting();
CREATE TRIGGER merge BEFORE INSERT ON idemkey.policy
    FOR EACH ROW EXECUTE FUNCTION idemkey.merge_setting();
COMMENT ON TRIGGER merge ON idemkey.namespace IS 'internal: keeps the table to one row';
COMMENT ON TRIGGER merge ON idemkey.revoked_prefixes IS 'internal: skips a duplicate';
COMMENT ON TRIGGER merge ON idemkey.policy IS 'internal: combines two policies of an operation';
ALTER TABLE idemkey.namespace ENABLE ALWAYS TRIGGER merge;
ALTER TABLE idemkey.revoked_prefixes ENABLE ALWAYS TRIGGER merge;
ALTER TABLE idemkey.policy ENABLE ALWAYS TRIGGER merge;

--@ extension
-- Shapes need no merging, since their table allows duplicates.
CREATE INDEX shape_id ON idemkey.shape (id);
COMMENT ON INDEX idemkey.shape_id IS
    'internal: finds the column names of a saved result';
ALTER TABLE idemkey.shape REPLICA IDENTITY FULL;

CREATE TRIGGER changed AFTER UPDATE OR DELETE ON idemkey.shape
    FOR EACH ROW EXECUTE FUNCTION idemkey.policy_changed();
COMMENT ON TRIGGER changed ON idemkey.shape IS
    'internal: keeps the copy in each session current';
ALTER TABLE idemkey.shape ENABLE ALWAYS TRIGGER changed;
--@ end
