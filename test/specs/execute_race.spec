# A redelivered increment applies once, whoever holds the row or the key.

setup
{
	CREATE TABLE accounts (id int PRIMARY KEY, balance int);
	INSERT INTO accounts VALUES (1, 0);
	CREATE FUNCTION credit(key text) RETURNS TABLE (balance jsonb, replayed boolean)
	LANGUAGE sql AS $$
		SELECT result #> ARRAY['rows', '0', 'balance'], replayed
		FROM idemkey.execute('credit', key,
			'UPDATE accounts SET balance = balance + $1 RETURNING balance', '[10]')
	$$;
}

teardown
{
	DROP TABLE accounts;
	DROP FUNCTION credit;
	TRUNCATE idemkey.ledger;
}

session s1
setup { BEGIN; }
step s1_credit { SELECT * FROM credit('k'); }
step s1_other { SELECT * FROM credit('other'); }
step s1_commit { COMMIT; }
step s1_rollback { ROLLBACK; }

session s2
step s2_credit { SELECT * FROM credit('k'); }

session s3
step s3_credit { SELECT * FROM credit('k'); }
step balance { SELECT balance FROM accounts; }

permutation s1_credit s2_credit s1_commit balance
permutation s1_credit s2_credit s1_rollback balance

# s2 waits for the row in mid-write, and s3 for s2.
permutation s1_other s2_credit s3_credit(s2_credit) s1_commit balance
