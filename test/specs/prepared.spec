# A prepared transaction keeps its key until it is committed or rolled back.
#
# The tester cannot see a wait for a prepared transaction, which has no process.
# So (*) lets the next step start, and the runs with lock_timeout are what prove
# that a duplicate does wait.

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
setup { BEGIN; }
step s1_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s1_cancel { SELECT * FROM idemkey.cancel('k'); }
step s1_prepare { PREPARE TRANSACTION 'idemkey'; }
step s1_commit { COMMIT PREPARED 'idemkey'; }
step s1_rollback { ROLLBACK PREPARED 'idemkey'; }

session s2
setup { RESET lock_timeout; }
step s2_impatient { SET lock_timeout = '10ms'; }
step s2_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s2_status { SELECT state, result FROM idemkey.status('k'); }
step rows { SELECT * FROM orders ORDER BY id; }

permutation s1_insert s1_prepare s2_insert(*) s1_commit rows
permutation s1_insert s1_prepare s2_insert(*) s1_rollback rows
permutation s1_cancel s1_prepare s2_insert(*) s1_commit rows

permutation s1_insert s1_prepare s2_impatient s2_insert s2_status s1_commit s2_insert rows
permutation s1_insert s1_prepare s2_impatient s2_insert s2_status s1_rollback s2_insert rows

# A transaction that only replayed can be prepared, and holds nothing back.
permutation s2_insert s1_insert s1_prepare s2_impatient s2_insert s1_commit rows
