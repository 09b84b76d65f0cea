-- What is attached to the extension's tables is honoured, or keyed calls are refused.
\set VERBOSITY terse

CREATE TABLE orders (item text);
CREATE ROLE regress_app;
GRANT ALL ON orders TO regress_app;
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% % % on %, as %', TG_WHEN, TG_LEVEL, TG_OP, TG_TABLE_NAME, current_user = 'regress_app';
    RETURN coalesce(NEW, OLD);
END $$;

-- Triggers of every kind fire, as the caller.
CREATE TRIGGER a AFTER INSERT OR UPDATE OF state OR DELETE ON idemkey.ledger
    FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER b BEFORE INSERT OR UPDATE OR DELETE ON idemkey.progress
    FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER c AFTER INSERT ON idemkey.shape REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION tell();
CREATE TRIGGER d AFTER INSERT ON idemkey.audit FOR EACH ROW EXECUTE FUNCTION tell();
TRUNCATE idemkey.ledger, idemkey.progress, idemkey.shape;
SELECT idemkey.set_policy('*', retention => '0', tombstone => '0');

SET ROLE regress_app;
SELECT * FROM idemkey.execute('op', 'e', 'SELECT 1');
SELECT * FROM idemkey.execute('op', 'e', 'SELECT 1');
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT length(idemkey.complete('c', to_jsonb(repeat('toast', 100000)))::text) FROM idemkey.claim('op', 'c', '1');
COMMIT;
SELECT action FROM idemkey.start('op', 's', '1', context => '[1]');
SELECT idemkey.abandon('s', 1);
RESET ROLE;
SELECT idemkey.resolve('s', 1, 'succeeded', '2', 'seen');
CALL idemkey.purge();
SELECT idemkey.reset_policy('*');
DROP FUNCTION tell CASCADE;

-- A trigger that would lose or alter a record stops the write.
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    CASE NEW.key::text
    WHEN 'skip' THEN RETURN NULL;
    WHEN 'change' THEN NEW.scope := 'other';
    WHEN 'remove' THEN DELETE FROM idemkey.ledger;
    END CASE;
    RETURN NEW;
END $$;
CREATE TRIGGER a BEFORE INSERT ON idemkey.ledger FOR EACH ROW EXECUTE FUNCTION meddle();
CREATE TRIGGER b AFTER INSERT ON idemkey.ledger FOR EACH ROW EXECUTE FUNCTION meddle();
SELECT * FROM idemkey.insert('orders', 'skip', '{}');
SELECT * FROM idemkey.insert('orders', 'change', '{}');
SELECT * FROM idemkey.insert('orders', 'remove', '{}');
DROP FUNCTION meddle CASCADE;

-- Constraints are checked.
CREATE TABLE tenants (name text COLLATE "C" PRIMARY KEY);
INSERT INTO tenants VALUES ('acme');
ALTER TABLE idemkey.ledger ADD CONSTRAINT known FOREIGN KEY (scope) REFERENCES tenants;
SELECT replayed FROM idemkey.insert('orders', 'k', '{}', 'globex');
SELECT replayed FROM idemkey.insert('orders', 'k', '{}', 'acme');
ALTER TABLE idemkey.ledger DROP CONSTRAINT known, ADD CONSTRAINT scoped CHECK (scope <> '');
SELECT replayed FROM idemkey.insert('orders', 'k', '{}');
ALTER TABLE idemkey.ledger DROP CONSTRAINT scoped;

-- Each of these changes is refused.
\set write 'SELECT replayed FROM idemkey.insert(''orders'', ''new'', ''{}'')'
BEGIN; ALTER TABLE idemkey.ledger SET UNLOGGED; :write; ROLLBACK;
BEGIN; ALTER TABLE idemkey.policy SET UNLOGGED; :write; ROLLBACK;
BEGIN; CREATE RULE r AS ON INSERT TO idemkey.ledger DO INSTEAD NOTHING; :write; ROLLBACK;
BEGIN; CREATE TABLE archive () INHERITS (idemkey.ledger); :write; ROLLBACK;
BEGIN; ALTER TABLE idemkey.ledger ADD note text; :write; ROLLBACK;
BEGIN; ALTER TABLE idemkey.ledger ALTER fingerprint TYPE int USING 0; :write; ROLLBACK;
BEGIN; ALTER TABLE idemkey.ledger DROP CONSTRAINT ledger_pkey; :write; ROLLBACK;
BEGIN;
SET LOCAL client_min_messages = error;
CREATE PUBLICATION records FOR TABLE idemkey.ledger;
ALTER TABLE idemkey.ledger REPLICA IDENTITY NOTHING;
SELECT idemkey.forget('acme');
ROLLBACK;
SELECT count(*) FROM orders;

-- A test suite empties the tables, or only the ledger, and keeps its connection.
SELECT replayed FROM idemkey.execute('op', 'k-1', 'SELECT');
SELECT replayed FROM idemkey.execute('op', 'k-1', 'SELECT');
SELECT action FROM idemkey.start('op', 's', '1');
DELETE FROM idemkey.ledger;
DELETE FROM idemkey.shape;
SELECT replayed FROM idemkey.execute('op', 'k-2', 'SELECT');
SELECT action, attempt FROM idemkey.start('op', 's', '1');
\connect
SELECT * FROM idemkey.execute('op', 'k-2', 'SELECT');

DROP TABLE orders, tenants;
DROP ROLE regress_app;
TRUNCATE idemkey.ledger, idemkey.progress, idemkey.audit;
