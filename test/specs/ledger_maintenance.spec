# Maintenance gives the extension's tables new files, or their indexes new OIDs.
# A backend that used them before still finds old keys and records new ones.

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
step s1_begin { BEGIN; }
step s1_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM orders; }
step s1_a { SELECT * FROM idemkey.insert('orders', 'a', jsonb_build_object('item', 'tea')); }
step s1_b { SELECT * FROM idemkey.insert('orders', 'b', jsonb_build_object('item', 'coffee')); }
step s1_commit { COMMIT; }
step rows { SELECT * FROM orders ORDER BY id; }

session s2
step s2_reindex { REINDEX TABLE CONCURRENTLY idemkey.ledger; }
step s2_reindex_progress { REINDEX TABLE CONCURRENTLY idemkey.progress; }
step s2_vacuum_full { VACUUM FULL idemkey.ledger; }
step s2_a { SELECT * FROM idemkey.insert('orders', 'a', jsonb_build_object('item', 'tea')); }
step s2_b { SELECT * FROM idemkey.insert('orders', 'b', jsonb_build_object('item', 'coffee')); }

permutation s1_a s2_reindex s2_reindex_progress s1_a s1_b s2_a s2_b rows
permutation s1_a s2_vacuum_full s1_a s1_b s2_a s2_b rows

# Both wait for a writer, and keep the records that it adds meanwhile.
permutation s1_begin s1_a s2_reindex s1_b s1_a s1_commit s2_a s2_b rows
permutation s1_begin s1_a s2_vacuum_full s1_b s1_a s1_commit s2_a s2_b rows

# Rewriting the ledger does not make a record visible to an older snapshot.
permutation s1_snapshot s2_a s2_vacuum_full s1_a s1_commit s1_a rows
