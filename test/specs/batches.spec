# Two batches that list the same keys in opposite orders both finish.
#
# s1 holds the middle key, so that both batches are under way before either can
# end.  Taken as listed, each would by then hold a key that the other needs.

setup
{
	CREATE TABLE orders (item text);
	CREATE FUNCTION place(VARIADIC keys text[]) RETURNS TABLE (key idemkey, replayed boolean)
	LANGUAGE sql AS $$
		SELECT key, replayed FROM idemkey.insert_many('orders', (
			SELECT jsonb_agg(jsonb_build_object('key', k, 'request', jsonb_build_object('item', k)))
			FROM unnest(keys) AS k))
	$$;
}

teardown
{
	DROP TABLE orders;
	DROP FUNCTION place;
	TRUNCATE idemkey.ledger;
}

session s1
setup { BEGIN; }
step s1_middle { SELECT * FROM place('b'); }
step s1_commit { COMMIT; }
step s1_rollback { ROLLBACK; }

session s2
step s2_forward { SELECT * FROM place('a', 'b', 'c'); }

session s3
step s3_backward { SELECT * FROM place('c', 'b', 'a'); }
step rows { SELECT * FROM orders ORDER BY item; }

permutation s1_middle s2_forward s3_backward(s2_forward) s1_commit rows
permutation s1_middle s3_backward s2_forward(s3_backward) s1_rollback rows
