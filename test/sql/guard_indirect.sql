-- Writes that reach a protected table by way of a foreign key or of inheritance.
\set VERBOSITY terse

CREATE TABLE carts (id int PRIMARY KEY);
CREATE TABLE items (cart int REFERENCES carts ON DELETE CASCADE);
CREATE TABLE refunds (cart int);
CREATE TABLE requests (cart int);
INSERT INTO carts SELECT generate_series(1, 9);
INSERT INTO items TABLE carts;
SELECT idemkey.protect('items', commands => '{delete}'), idemkey.protect('refunds');
CREATE FUNCTION run() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN EXECUTE TG_ARGV[0] USING coalesce(NEW.cart, OLD.cart); RETURN OLD; END $$;

-- The action itself passes: when it is what loads the library, and from a trigger.
\connect
DELETE FROM carts WHERE id = 1;
CREATE TRIGGER run AFTER INSERT ON requests FOR EACH ROW EXECUTE FUNCTION run('DELETE FROM carts WHERE id = $1');
INSERT INTO requests VALUES (2);

-- What it sets off does not.
CREATE TRIGGER run BEFORE DELETE ON items FOR EACH ROW EXECUTE FUNCTION run('INSERT INTO refunds VALUES ($1)');
DELETE FROM carts WHERE id = 3;
\connect
DELETE FROM carts WHERE id = 3;
SELECT replayed FROM idemkey.execute('op', 'k-1', 'DELETE FROM carts WHERE id = 3');
DROP TRIGGER run ON items;
CREATE RULE refund AS ON DELETE TO items DO ALSO INSERT INTO refunds VALUES (OLD.cart);
DELETE FROM carts WHERE id = 4;
SELECT (SELECT min(cart) FROM items), (SELECT array_agg(cart) FROM refunds);

-- An UPDATE or DELETE of a parent changes its children, even ones made later.
CREATE TABLE parent (n int);
SELECT idemkey.protect('parent', commands => '{update, delete}');
CREATE TABLE child () INHERITS (parent);
CREATE TABLE grandchild () INHERITS (child);
INSERT INTO grandchild VALUES (1);
UPDATE parent SET n = 2;
DELETE FROM parent;

-- These pass: no row, a key, the child by its own name, and a guard that is lifted.
UPDATE parent SET n = 2 WHERE false;
SELECT replayed FROM idemkey.execute('op', 'k-2', 'UPDATE parent SET n = n + 1');
UPDATE child SET n = n + 1;
BEGIN; SELECT idemkey.allow_unkeyed('parent'); UPDATE parent SET n = n + 1; COMMIT;
BEGIN; ALTER TABLE parent DISABLE TRIGGER idemkey_guard; UPDATE parent SET n = 0; ROLLBACK;
SELECT idemkey.protect('parent', 'off', '{update}');
UPDATE parent SET n = n + 1;
SELECT idemkey.protect('parent', 'warn', '{update}');
UPDATE parent SET n = n + 1;
DELETE FROM parent RETURNING n;
SELECT idemkey.unprotect('parent');
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'parent'::regclass;

DROP TABLE carts, items, refunds, requests, parent, child, grandchild;
DROP FUNCTION run;
TRUNCATE idemkey.ledger;
