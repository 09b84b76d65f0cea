# execute() waits for a migration as a plain statement does, and holds no lock
# meanwhile that the migration's next step would need.

setup
{
    CREATE TABLE accounts (id int, balance int);
    INSERT INTO accounts VALUES (1, 0);
    CREATE VIEW open_accounts AS TABLE accounts;
    CREATE FUNCTION run(key text, statement text) RETURNS jsonb
        RETURN (SELECT result FROM idemkey.execute('op', key, statement, '[2.5]'));
}

teardown
{
    DROP FUNCTION run;
    DROP TABLE accounts CASCADE;
    TRUNCATE idemkey.ledger;
}

session migration
setup { BEGIN; }
step m_index { CREATE INDEX ON accounts (id); }
step m_lock { LOCK accounts IN EXCLUSIVE MODE; }
step m_add { ALTER TABLE accounts ADD note text; }
step m_retype { DROP VIEW open_accounts; ALTER TABLE accounts ALTER balance TYPE numeric; }
step m_key { SELECT cancelled FROM idemkey.cancel('k', 'other'); LOCK idemkey.ledger; }
step m_commit { COMMIT; }

session app
step warm { SELECT run('warm', 'UPDATE accounts SET balance = $1::numeric RETURNING balance'); }
step update { SELECT run('k', 'UPDATE accounts SET balance = $1::numeric RETURNING balance'); }
step infer { SELECT run('k', 'UPDATE accounts SET balance = $1 RETURNING balance'); }
step nested { SELECT run('k', 'WITH gone AS (DELETE FROM accounts WHERE id < $1::numeric RETURNING id) TABLE gone'); }
step view { SELECT run('k', 'INSERT INTO open_accounts VALUES ($1::numeric)'); }
step lock { SELECT run('k', 'SELECT id FROM accounts WHERE id < $1::numeric FOR UPDATE'); }

permutation m_index update m_add m_commit
permutation warm m_index update m_add m_key m_commit
permutation m_index nested m_add m_commit
permutation m_index view m_add m_commit
permutation m_lock lock m_add m_commit

# The parameter gets the type that the column has after the wait.
permutation m_index infer m_retype m_commit
