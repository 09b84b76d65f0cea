# A transaction may use its key again while a duplicate waits for it.  That
# would be a deadlock if the duplicate held the key lock as it waited.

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
step s1_savepoints { SAVEPOINT a; SAVEPOINT b; }
step s1_release_inner { RELEASE b; }
step s1_undo_outer { ROLLBACK TO a; }
step s1_key_locks
{
	SELECT count(*) AS key_locks FROM pg_locks
	WHERE locktype = 'advisory' AND objsubid = x'494b'::int
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
}
step s1_commit { COMMIT; }

session s2
step s2_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step rows { SELECT * FROM orders ORDER BY id; }

permutation s1_insert s2_insert s1_key_locks s1_insert s1_cancel s1_commit rows

# Replaying one's own record needs no lock, but writing it anew does.  Once the
# inner savepoint is released the duplicate waits for the whole transaction, so
# it is still waiting when the record is undone and written again.
permutation s1_savepoints s1_insert s2_insert s1_release_inner s1_undo_outer s1_insert s1_commit rows
