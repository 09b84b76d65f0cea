# A duplicate that arrives in the middle of the first write finds no record yet.
# Only the key lock keeps it from writing too.  A trigger holds the first write
# at a gate, after its row is inserted and before its record is.

setup
{
	CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY, item text);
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
	DROP TABLE orders;
	DROP FUNCTION pass_gate;
	TRUNCATE idemkey.ledger;
}

session gate
step close { SELECT FROM pg_advisory_lock(1); }
step open { SELECT FROM pg_advisory_unlock(1); }

session s1
setup { BEGIN; }
step s1_doom { SET LOCAL test.fail = on; }
step s1_savepoint { SAVEPOINT a; }
step s1_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s1_undo { ROLLBACK TO a; }
step s1_commit { COMMIT; }
step s1_rollback { ROLLBACK; }

session s2
step s2_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s2_changed { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'coffee')); }
step rows { SELECT * FROM orders ORDER BY id; }
step writes { SELECT last_value AS writes_begun FROM orders_id_seq; }

# The first succeeds.  The duplicate goes on waiting, now for the transaction.
permutation close s1_insert s2_insert open s1_commit rows writes
permutation close s1_insert s2_insert open s1_rollback rows writes
permutation close s1_insert s2_changed open s1_commit rows writes

# The first fails.  That frees the key before its transaction block is over.
permutation close s1_doom s1_insert s2_insert open s1_rollback rows writes
permutation close s1_savepoint s1_doom s1_insert s2_insert open s1_undo s1_insert s1_commit rows writes
