# A claim holds its key for as long as its placeholder is alive.

teardown
{
	TRUNCATE idemkey.ledger;
}

session s1
setup { BEGIN; }
step s1_claim { SELECT * FROM idemkey.claim('checkout', 'k', '1'); }
step s1_complete { SELECT idemkey.complete('k', '"first"'); }
step s1_savepoint { SAVEPOINT a; }
step s1_undo { ROLLBACK TO a; }
step s1_commit { COMMIT; }
step s1_rollback { ROLLBACK; }

session s2
setup { BEGIN; }
step s2_claim { SELECT * FROM idemkey.claim('checkout', 'k', '1'); }
step s2_complete { SELECT idemkey.complete('k', '"second"'); }
step s2_cancel { SELECT * FROM idemkey.cancel('k'); }
step s2_commit { COMMIT; }
step record { SELECT state, result FROM idemkey.records; }

permutation s1_claim s2_claim s1_complete s1_commit s2_commit record
permutation s1_claim s1_complete s2_claim s1_commit s2_commit record
permutation s1_claim s2_claim s1_complete s1_rollback s2_complete s2_commit record
permutation s1_claim s2_cancel s1_complete s1_commit s2_commit record

# A commit that is refused for its open claim frees the key.
permutation s1_claim s2_claim s1_commit s2_complete s2_commit record

# Undoing the claim frees the key.  Undoing only its completion does not.
permutation s1_savepoint s1_claim s2_claim s1_undo s2_complete s2_commit s1_commit record
permutation s1_claim s1_savepoint s1_complete s2_claim s1_undo s1_complete s1_commit s2_commit record

# Nobody completes another's claim, or waits to learn that.
permutation s1_claim s2_complete s2_commit s1_complete s1_commit record
