# Both waits honour lock_timeout: that for an uncommitted record, and that for
# the key lock of a write held at a gate.  A call that gave up leaves nothing
# behind, so its retry replays.
#
# (*) reports a step as waiting even if it times out before the tester looks.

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
step s1_commit { COMMIT; }

session s2
setup { SET lock_timeout = '10ms'; }
step s2_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s2_cancel { SELECT * FROM idemkey.cancel('k'); }
step rows { SELECT * FROM orders ORDER BY id; }

permutation s1_insert s2_insert(*) s2_cancel(*) rows s1_commit s2_insert rows
permutation close s1_insert s2_insert(*) s2_cancel(*) rows open s1_commit s2_insert rows
