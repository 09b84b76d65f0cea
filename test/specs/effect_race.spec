# Workers and operators that meet at one outside effect.

setup
{
	SELECT idemkey.set_policy('charge', on_lapse => 'retry', retention => '0');
}

teardown
{
	TRUNCATE idemkey.ledger, idemkey.progress, idemkey.policy, idemkey.audit;
}

session first
step start { SELECT action, attempt FROM idemkey.start('charge', 'k', '1', in_transaction => true); }
step lapse { UPDATE idemkey.progress SET deadline = now(); }
step begin { BEGIN; }
step extend { SELECT idemkey.extend('k', 1) > now() AS extended; }
step succeed { SELECT idemkey.succeed('k', 1, '"worker"'); }
step purge { CALL idemkey.purge(); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session second
step s2_begin { BEGIN; }
step s2_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM idemkey.records; }
step s2_start { SELECT action, attempt, result FROM idemkey.start('charge', 'k', '1', in_transaction => true); }
step s2_resolve { SELECT idemkey.resolve('k', 1, 'not_applied', NULL, 'not in their log'); }
step s2_commit { COMMIT; }
step record { SELECT state, attempt, result FROM idemkey.records; }

# Only one of two is told to run.
permutation begin start s2_start commit record
permutation begin start s2_start rollback record
permutation start lapse begin start s2_start commit record
permutation start lapse begin start s2_start rollback record

# A late word that comes first is believed.
permutation start lapse begin succeed s2_start commit record
permutation start lapse begin extend s2_start commit record
permutation start lapse begin succeed s2_resolve commit record
permutation start lapse begin succeed s2_resolve rollback record

# One that comes second changes nothing.
permutation start lapse s2_begin s2_start succeed s2_commit record
permutation start lapse s2_begin s2_start extend s2_commit record
permutation start lapse s2_begin s2_resolve succeed s2_commit record

# An old snapshot does not act on a lease that has been renewed since.
permutation start lapse s2_snapshot extend s2_start s2_commit record

# A replay does not wait for purge.
permutation start succeed begin purge s2_start commit s2_start
