# A duplicate that meets an uncommitted record waits for its transaction.  It
# replays if the record commits, and runs if the record is undone.
#
# Sequences do not roll back, so an order's id tells which write made it.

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
step s1_savepoint { SAVEPOINT a; }
step s1_undo { ROLLBACK TO a; }
step s1_release { RELEASE a; }
step s1_commit { COMMIT; }
step s1_rollback { ROLLBACK; }

session s2
step s2_insert { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea')); }
step s2_changed { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'coffee')); }
step s2_other_key { SELECT * FROM idemkey.insert('orders', 'other', jsonb_build_object('item', 'tea')); }
step s2_other_scope { SELECT * FROM idemkey.insert('orders', 'k', jsonb_build_object('item', 'tea'), 'other'); }
step rows { SELECT * FROM orders ORDER BY id; }

permutation s1_insert s2_insert s1_commit rows
permutation s1_insert s2_insert s1_rollback rows

# Rolling back to a savepoint frees the key at once.  Releasing one does not.
permutation s1_savepoint s1_insert s2_insert s1_undo s1_commit rows
permutation s1_savepoint s1_insert s2_insert s1_release s1_commit rows
permutation s1_savepoint s1_insert s2_insert s1_release s1_rollback rows
permutation s1_savepoint s1_insert s1_release s2_insert s1_commit rows

# Nor does rolling back to a savepoint that came after the write.
permutation s1_insert s1_savepoint s2_insert s1_undo s1_commit rows

# A changed request is refused only once the first is sure to stand.
permutation s1_insert s2_changed s1_commit rows
permutation s1_insert s2_changed s1_rollback s2_insert rows

# Another key, or the key in another scope, is no duplicate and does not wait.
permutation s1_insert s2_other_key s2_other_scope s1_commit rows
