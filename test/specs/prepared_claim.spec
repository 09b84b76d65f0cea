# A claim can be prepared once it is complete, and not before.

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
step s1_prepare { PREPARE TRANSACTION 'idemkey'; }
step s1_commit { COMMIT PREPARED 'idemkey'; }

session s2
setup { SET lock_timeout = '10ms'; }
step s2_claim { SELECT * FROM idemkey.claim('checkout', 'k', '1'); }
step left_over { SELECT (SELECT count(*) FROM pg_prepared_xacts) AS prepared, count(*) AS records FROM idemkey.records; }

permutation s1_claim s1_complete s1_prepare s2_claim s1_commit s2_claim
permutation s1_claim s1_prepare left_over
permutation s1_claim s1_savepoint s1_complete s1_undo s1_prepare left_over
