# Lint takes no lock on what it reads about.  While another session holds every
# table and view in ACCESS EXCLUSIVE mode, no step here waits.

setup
{
	CREATE DOMAIN amount AS int DEFAULT 1 CHECK (VALUE > 0);
	CREATE TABLE client (
		id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
		name varchar(20) NOT NULL DEFAULT 'none',
		kind text CHECK (kind IS NOT NULL),
		credit amount,
		doubled int GENERATED ALWAYS AS (credit * 2) STORED
	);
	CREATE INDEX client_name ON client (lower(name)) WHERE kind <> 'gone';
	CREATE VIEW client_kind AS SELECT id, kind FROM client;
	CREATE TABLE visit (client_id bigint REFERENCES client, day int) PARTITION BY RANGE (day);
	CREATE TABLE visit_early PARTITION OF visit FOR VALUES FROM (0) TO (10);
	CREATE TABLE visit_other PARTITION OF visit DEFAULT;
	CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN NEW.name := trim(NEW.name); RETURN NEW; END';
	CREATE TRIGGER tidy BEFORE UPDATE ON client FOR EACH ROW EXECUTE FUNCTION tidy();

	CREATE FUNCTION rules(script text) RETURNS text LANGUAGE sql
		AS $$SELECT coalesce(string_agg(rule, ' '), 'none')
			FROM idemkey.lint(script) WHERE severity <> 'low'$$;
}

teardown
{
	DROP TABLE visit, client CASCADE;
	DROP DOMAIN amount;
	DROP FUNCTION tidy, rules;
}

session holder
step hold { BEGIN; LOCK client, client_kind, visit; REINDEX INDEX client_name; }
step release { ROLLBACK; }

session linter
step checks { SELECT rules('ALTER TABLE client ALTER kind SET NOT NULL'); }
step defaults { SELECT rules('ALTER TABLE client ALTER name DROP DEFAULT'); }
step indexes { SELECT rules('ALTER TABLE client ALTER name TYPE varchar(10)'); }
step views { SELECT rules('ALTER TABLE client DROP kind CASCADE'); }
step triggers { SELECT rules('ALTER TABLE client RENAME name TO title'); }
step domains { SELECT rules('ALTER DOMAIN amount ADD CONSTRAINT small CHECK (VALUE < 9)'); }
step partitions { SELECT rules('CREATE TABLE visit_late PARTITION OF visit FOR VALUES FROM (10) TO (20)'); }
step writes { SELECT rules('INSERT INTO visit SELECT id, 1 FROM client_kind'); }

permutation hold checks defaults indexes views triggers domains partitions writes release
