# Two transactions take two keys in opposite orders.  The deadlock is detected,
# one of them survives with both keys, and the other's retry replays.
#
# The victim is whoever looks for the deadlock first, hence the two timeouts.

setup
{
	CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY, item text);
}

teardown
{
	DROP TABLE orders;
	TRUNCATE idemkey.ledger;
}

session s1
setup { SET deadlock_timeout = '10min'; BEGIN; }
step s1_a { SELECT * FROM idemkey.insert('orders', 'a', jsonb_build_object('item', 'tea')); }
step s1_b { SELECT * FROM idemkey.insert('orders', 'b', jsonb_build_object('item', 'coffee')); }
step s1_commit { COMMIT; }

session s2
setup { SET deadlock_timeout = '10ms'; BEGIN; }
step s2_a { SELECT * FROM idemkey.insert('orders', 'a', jsonb_build_object('item', 'tea')); }
step s2_b { SELECT * FROM idemkey.insert('orders', 'b', jsonb_build_object('item', 'coffee')); }
step s2_rollback { ROLLBACK; }
step rows { SELECT * FROM orders ORDER BY id; }

permutation s1_a s2_b s1_b(s2_a) s2_a(*) s2_rollback s1_commit s2_b s2_a rows
