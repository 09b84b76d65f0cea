# Purge and forget() against retries.  Results here expire as they are saved.

setup
{
	CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY);
	DO $$ BEGIN PERFORM idemkey.set_policy('*', retention => '0'); END $$;
}
setup
{
	DO $$ BEGIN PERFORM idemkey.insert('orders', 'k', jsonb_build_object()); END $$;
}

teardown
{
	DROP TABLE orders;
	DELETE FROM idemkey.policy;
	TRUNCATE idemkey.ledger;
}

session s1
setup { BEGIN; }
step s1_no_tombstone { SELECT idemkey.set_policy('*', tombstone => '0'); }
step s1_purge { CALL idemkey.purge(); }
step s1_forget { SELECT idemkey.forget('', 'k'); }
step s1_commit { COMMIT; }
step s1_rollback { ROLLBACK; }

session s2
step s2_begin { BEGIN; }
step s2_retry { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object()); }
step s2_new { SELECT * FROM idemkey.insert('orders', 'new', jsonb_build_object()); }
step s2_purge { CALL idemkey.purge(); }
step s2_forget { SELECT idemkey.forget('', 'k'); }
step s2_commit { COMMIT; }
step records { SELECT key, state, (SELECT count(*) FROM orders) AS orders FROM idemkey.records ORDER BY key; }

# A retry waits for neither, and replays until they commit.
permutation s1_purge s2_retry s1_commit s2_retry records
permutation s1_purge s2_retry s1_rollback s2_retry records
permutation s1_forget s2_retry s1_commit s2_retry records

# A removal frees the key only by committing.
permutation s1_no_tombstone s1_purge s2_retry s1_rollback s2_retry records
permutation s1_no_tombstone s1_purge s2_retry s1_commit s2_retry records

# Purge waits for nobody, and leaves alone what is in use.
permutation s2_begin s2_retry s2_new s1_purge s1_commit s2_commit records
permutation s1_purge s2_purge s1_rollback records
permutation s1_forget s2_purge s1_commit records

# forget() must not report success over a purge that may yet roll back.
permutation s1_purge s2_forget s1_rollback records
permutation s1_purge s2_forget s1_commit records
