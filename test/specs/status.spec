# status() reads its snapshot: it never waits, and it shows nothing of a write
# or a cancellation that is still in flight.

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
step s1_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s1_cancel { SELECT * FROM idemkey.cancel('k'); }
step s1_status { SELECT state, result FROM idemkey.status('k'); }
step s1_commit { COMMIT; }
step s1_rollback { ROLLBACK; }

session s2
step s2_repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step s2_status { SELECT state, result FROM idemkey.status('k'); }
step s2_commit { COMMIT; }

permutation close s1_insert s2_status open s1_status s2_status s1_commit s2_status
permutation s1_insert s2_status s1_rollback s2_status
permutation s1_cancel s2_status s1_commit s2_status

# An old snapshot goes on seeing no record, and that is no error.
permutation s2_repeatable_read s2_status s1_insert s1_commit s2_status s2_commit s2_status
