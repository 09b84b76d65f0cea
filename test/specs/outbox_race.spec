# Workers, requests and cancellations that meet at the outbox.

setup
{
	SELECT idemkey.set_policy('charge', on_lapse => 'retry');
	SELECT idemkey.enqueue('charge', 'a', '1'), idemkey.enqueue('charge', 'b', '1');
}

teardown
{
	TRUNCATE idemkey.ledger, idemkey.progress, idemkey.outbox, idemkey.policy;
}

session first
step begin { BEGIN; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step take { SELECT key, attempt FROM idemkey.take('charge', in_transaction => true); }
step enqueue { SELECT idemkey.enqueue('charge', 'c', '1'); }
step start { SELECT action, attempt FROM idemkey.start('charge', 'a', '1', in_transaction => true); }
step cancel { SELECT cancelled FROM idemkey.cancel('a'); }
step lapse { UPDATE idemkey.progress SET deadline = now() WHERE key = 'a'; UPDATE idemkey.outbox SET due_at = now() WHERE key = 'a'; }
step succeed { SELECT idemkey.succeed('a', 1); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session second
step s2_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1 AS snapshot; }
step s2_take { SELECT key, attempt FROM idemkey.take('charge', 10, in_transaction => true); }
step s2_enqueue { SELECT idemkey.enqueue('charge', 'c', '1'); }
step s2_start { SELECT action, attempt FROM idemkey.start('charge', 'a', '1'); }
step s2_cancel { SELECT cancelled FROM idemkey.cancel('a'); }
step s2_nowait { SET LOCAL idemkey.nowait = on; SELECT idemkey.enqueue('charge', 'c', '1'); }
step s2_done { }
step s2_commit { COMMIT; }

# A worker passes over what another has, and gets it if the other rolls back.
permutation begin take s2_take commit s2_take
permutation begin take s2_take rollback s2_take
permutation serializable take s2_serializable s2_take commit s2_commit

# It passes over what a request is starting or cancelling, or a late worker is reporting.
permutation begin start s2_take commit s2_take
permutation begin cancel s2_take commit s2_take
permutation take lapse begin succeed s2_take commit s2_take

# It takes nothing before the commit, or that its own snapshot cannot see.
permutation begin enqueue s2_take commit s2_take
permutation s2_serializable enqueue s2_take s2_commit s2_take

# Other calls wait for a worker, and then see its lease.
permutation begin take s2_start commit
permutation begin take s2_cancel commit

# Only one of two is the first to enqueue.  Under idemkey.nowait the second is refused.
permutation begin enqueue s2_enqueue commit
permutation begin enqueue s2_enqueue rollback
permutation begin enqueue s2_nowait(*) s2_done commit s2_nowait
