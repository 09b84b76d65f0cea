# With one snapshot for the transaction, a record that the snapshot cannot see
# is a serialization failure, and the usual retry replays.  READ COMMITTED
# replays at once.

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
step s1_begin { BEGIN; }
step s1_savepoint { SAVEPOINT a; }
step s1_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s1_commit { COMMIT; }
step s1_rollback { ROLLBACK; }

# Each of the first three steps also takes the snapshot.
session s2
step s2_read_committed { BEGIN ISOLATION LEVEL READ COMMITTED; SELECT count(*) FROM orders; }
step s2_repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM orders; }
step s2_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM orders; }
step s2_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s2_cancel { SELECT * FROM idemkey.cancel('k'); }
step s2_sqlstate
{
	DO $$
	BEGIN
		PERFORM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea'));
	EXCEPTION WHEN OTHERS THEN
		RAISE NOTICE 'SQLSTATE %', SQLSTATE;
	END $$;
}
step s2_end { COMMIT; }
step rows { SELECT * FROM orders ORDER BY id; }

# The first write commits while the duplicate waits.
permutation s1_begin s1_insert s2_read_committed s2_insert s1_commit s2_end rows
permutation s1_begin s1_insert s2_repeatable_read s2_insert s1_commit s2_end s2_repeatable_read s2_insert s2_end rows
permutation s1_begin s1_insert s2_serializable s2_insert s1_commit s2_end s2_serializable s2_insert s2_end rows

# It commits between the snapshot and the duplicate, so nothing waits.
permutation s2_read_committed s1_insert s2_insert s2_end rows
permutation s2_repeatable_read s1_insert s2_sqlstate s2_end rows
permutation s2_serializable s1_insert s2_sqlstate s2_end rows

# It rolls back, so the duplicate runs, and then replays its own record.
permutation s1_begin s1_insert s2_repeatable_read s2_insert s1_rollback s2_insert s2_end rows
permutation s1_begin s1_insert s2_serializable s2_insert s1_rollback s2_insert s2_end rows

# The record of a subtransaction is no more visible than its parent's.
permutation s1_begin s1_savepoint s1_insert s2_repeatable_read s1_commit s2_insert s2_end rows

# cancel() follows the same rule.
permutation s2_repeatable_read s1_insert s2_cancel s2_end s2_cancel
