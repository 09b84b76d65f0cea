# Two duplicates wait for one first write.  However that ends, one row results.

setup
{
	CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY, item text);
	CREATE TABLE answers (result jsonb, replayed boolean);
	CREATE FUNCTION pass_gate() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM pg_advisory_xact_lock_shared(1);
		IF current_setting('test.fail', true) = 'on' THEN
			RAISE EXCEPTION 'the write failed';
		END IF;
		RETURN NULL;
	END $$;
	CREATE TRIGGER gate AFTER INSERT ON orders
		FOR EACH ROW EXECUTE FUNCTION pass_gate();
}

teardown
{
	DROP TABLE orders, answers;
	DROP FUNCTION pass_gate;
	TRUNCATE idemkey.ledger;
}

session gate
step close { SELECT FROM pg_advisory_lock(1); }
step open { SELECT FROM pg_advisory_unlock(1); }

session s1
setup { BEGIN; }
step s1_doom { SET LOCAL test.fail = on; }
step s1_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s1_commit { COMMIT; }
step s1_rollback { ROLLBACK; }

session s2
step s2_begin { BEGIN; }
step s2_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s2_race { INSERT INTO answers SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s2_commit { COMMIT; }
step s2_rollback { ROLLBACK; }
step rows { SELECT * FROM orders ORDER BY id; }

session s3
step s3_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s3_race { INSERT INTO answers SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step answers { SELECT * FROM answers ORDER BY replayed; }

permutation s1_insert s2_insert s3_insert(s2_insert) s1_commit rows

# A rollback wakes both, and either may win, so their answers are sorted.
permutation s1_insert s2_race s3_race(s2_race) s1_rollback rows answers

# Behind a write that fails they queue in order, and the third now waits for
# the second.
permutation close s1_doom s1_insert s2_begin s2_insert s3_insert open s1_rollback s2_commit rows
permutation close s1_doom s1_insert s2_begin s2_insert s3_insert open s1_rollback s2_rollback rows
