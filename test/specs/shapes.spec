# Results share their column names through idemkey.shape.  Two transactions that
# are the first to need one shape do not wait for each other, and neither's
# result depends on the other committing.  s3 replays with nothing cached.

# The third column makes the names long enough to be worth a shape.
setup
{
	TRUNCATE idemkey.shape;
	CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY, item text, quantity int DEFAULT 1);
}

teardown
{
	DROP TABLE orders;
	TRUNCATE idemkey.ledger, idemkey.shape;
}

session s1
setup { BEGIN; }
step s1_savepoint { SAVEPOINT a; }
step s1_a { SELECT * FROM idemkey.insert('orders', 'a', jsonb_build_object('item', 'tea')); }
step s1_undo { ROLLBACK TO a; }
step s1_commit { COMMIT; }
step s1_rollback { ROLLBACK; }

session s2
setup { BEGIN; }
step s2_b { SELECT * FROM idemkey.insert('orders', 'b', jsonb_build_object('item', 'coffee')); }
step s2_commit { COMMIT; }
step s2_rollback { ROLLBACK; }

session s3
step s3_a { SELECT * FROM idemkey.insert('orders', 'a', jsonb_build_object('item', 'tea')); }
step s3_b { SELECT * FROM idemkey.insert('orders', 'b', jsonb_build_object('item', 'coffee')); }
step shapes { SELECT count(*) AS shapes FROM idemkey.shape; }

permutation s1_a s2_b s2_commit s1_commit shapes s3_a s3_b
permutation s1_a s2_b s2_commit s1_rollback shapes s3_b s3_a shapes
permutation s1_a s2_b s2_rollback s1_commit shapes s3_a s3_b

# A backend must not remember a shape that it added and that was rolled back,
# even after reading it for a replay.
permutation s1_a s1_a s2_b s1_rollback s2_rollback s1_a shapes s3_a
permutation s1_savepoint s1_a s1_a s1_undo s2_b s1_a s2_rollback s1_commit shapes s3_a
