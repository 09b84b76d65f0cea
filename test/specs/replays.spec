# Replays of one key never wait for each other.

# The third column makes the names long enough to be worth a shape.
setup
{
	CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY, item text, quantity int DEFAULT 1);
}

teardown
{
	DROP TABLE orders;
	TRUNCATE idemkey.ledger;
}

session gate
step first { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step close { BEGIN; LOCK idemkey.shape; }
step open { COMMIT; }

session s1
setup { BEGIN; }
step s1_replay { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s1_commit { COMMIT; }

# Should s2 ever wait, the timeout makes that a failure rather than a hang.
session s2
setup { SET lock_timeout = '2s'; BEGIN; }
step s2_replay { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s2_cancel { SELECT * FROM idemkey.cancel('k'); }
step s2_key_locks
{
	SELECT count(*) AS key_locks FROM pg_locks
	WHERE locktype = 'advisory' AND objsubid = x'494b'::int
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
}
step s2_commit { COMMIT; }

# A replay holds nothing once its call has returned.
permutation first s1_replay s2_key_locks s2_replay s2_cancel s1_replay s1_commit s2_commit

# Nor is one that holds the key lock in the way.  s1 is stopped there as it reads
# the result's column names, which s2 has cached from an earlier replay.
permutation first s2_replay s2_commit close s1_replay s2_key_locks s2_replay s2_cancel open s1_commit
