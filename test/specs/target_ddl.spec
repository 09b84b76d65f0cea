# Another backend changes the target between calls, or while one waits.  New keys
# follow the new columns despite the cached statement, and old keys replay what
# they first returned.

setup
{
	CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY, quantity int);
}

teardown
{
	DROP TABLE orders;
	TRUNCATE idemkey.ledger;
}

session s1
step s1_begin { BEGIN; }
step s1_a { SELECT * FROM idemkey.insert('orders', 'a', jsonb_build_object('quantity', 1)); }
step s1_b { SELECT * FROM idemkey.insert('orders', 'b', jsonb_build_object('quantity', 2.5)); }
step s1_commit { COMMIT; }
step rows { SELECT * FROM orders ORDER BY id; }

session s2
step s2_begin { BEGIN; }
step s2_numeric { ALTER TABLE orders ALTER quantity TYPE numeric(4, 2); }
step s2_text { ALTER TABLE orders ALTER quantity TYPE text; }
step s2_add { ALTER TABLE orders ADD note text DEFAULT 'none'; }
step s2_rename { ALTER TABLE orders RENAME quantity TO amount; }
step s2_commit { COMMIT; }
step s2_rollback { ROLLBACK; }

# 2.5 is no integer, so it is accepted only if the new type has been noticed.
permutation s1_a s1_b s2_numeric s1_b s1_a rows
permutation s1_a s2_text s2_add s1_b s1_a rows
permutation s1_a s2_rename s1_b s1_a rows

# The call waits for the change, and sees it only if it commits.
permutation s1_a s2_begin s2_numeric s1_b s2_commit s1_a rows
permutation s1_a s2_begin s2_numeric s1_b s2_rollback s1_a rows

# The change waits for a transaction that has made a keyed write.
permutation s1_begin s1_a s2_numeric s1_commit s1_b s1_a rows
