# Policies and guards change under sessions that are already at work.

setup
{
	CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY);
	DO $$ BEGIN PERFORM idemkey.protect('orders', 'warn'); END $$;
}

teardown
{
	DROP TABLE orders;
	DELETE FROM idemkey.policy;
	DELETE FROM idemkey.revoked_prefixes;
	TRUNCATE idemkey.ledger, idemkey.audit;
}

session s1
step s1_begin { BEGIN; }
step s1_enforce { SELECT idemkey.protect('orders', 'enforce'); }
step s1_impatient { SELECT idemkey.set_policy('public.orders', on_busy => 'error'); }
step s1_revoke { SELECT idemkey.revoke_prefix('k'); }
step s1_freeze { SELECT idemkey.set_policy('public.orders', frozen => true); }
step s1_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object()); }
step s1_commit { COMMIT; }
step s1_rollback { ROLLBACK; }

session s2
step s2_begin { BEGIN; }
step s2_read { SELECT count(*) FROM orders; }
step s2_unkeyed { INSERT INTO orders DEFAULT VALUES; }
step s2_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object()); }
step s2_shorten { SELECT idemkey.set_policy('public.orders', retention => '1 s'); }
step s2_done { }
step s2_commit { COMMIT; }

# From warn to enforce, neither waits for a reader nor makes one wait.
permutation s2_unkeyed s2_begin s2_read s1_enforce s2_commit s2_unkeyed
permutation s1_begin s1_enforce s2_read s1_commit s2_unkeyed

# on_busy = 'error' refuses a duplicate in flight, and no other.  The portable
# edition waits for a millisecond, so (*) reports a wait whether or not the tester sees one.
permutation s1_impatient s1_begin s1_insert s2_insert(*) s2_done s1_commit s2_insert

# A session that has cached the policies sees a change once it commits.
permutation s2_insert s1_begin s1_revoke s2_insert s1_commit s2_insert
permutation s2_insert s1_begin s1_revoke s1_rollback s2_insert

# A change cannot slip past a freeze that has yet to commit.
permutation s1_begin s1_freeze s2_shorten s1_commit
