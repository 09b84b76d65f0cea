# cancel() and a write of the same key: whichever comes second waits, and
# exactly one of them takes effect.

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
step s1_begin { BEGIN; }
step s1_doom { SET LOCAL test.fail = on; }
step s1_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s1_cancel { SELECT * FROM idemkey.cancel('k'); }
step s1_commit { COMMIT; }
step s1_rollback { ROLLBACK; }

session s2
step s2_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s2_cancel { SELECT * FROM idemkey.cancel('k'); }
step rows { SELECT * FROM orders ORDER BY id; }

# The write is first and has yet to commit.
permutation s1_begin s1_insert s2_cancel s1_commit s1_insert rows
permutation s1_begin s1_insert s2_cancel s1_rollback s1_insert rows

# The write is first and is held at a gate, with no record yet.
permutation close s1_begin s1_insert s2_cancel open s1_commit s1_insert rows
permutation close s1_begin s1_doom s1_insert s2_cancel open s1_rollback s1_insert rows

# The cancellation is first.
permutation s1_begin s1_cancel s2_insert s1_commit rows
permutation s1_begin s1_cancel s2_insert s1_rollback s1_cancel rows

# Two cancellations agree.
permutation s1_begin s1_cancel s2_cancel s1_commit s2_insert rows
