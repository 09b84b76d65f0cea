-- The rules of hazard "blocking".  test/server/test_blocking.py holds them against the server.
\i test/sql/include/lint.sql
SELECT $schema$
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN score AS int;
CREATE TABLE owner (id int PRIMARY KEY);
CREATE TABLE account (
    id bigint PRIMARY KEY,
    owner_id int,
    name varchar(40),
    email varchar(40),
    code varchar(10) CONSTRAINT code_filled CHECK (code <> ''),
    kind text CONSTRAINT kind_present CHECK (kind IS NOT NULL),
    rating score,
    balance int,
    opened timestamp
);
CREATE INDEX account_email ON account (lower(email));
CREATE UNIQUE INDEX account_name ON account (name);
ALTER TABLE account ADD CONSTRAINT solvent CHECK (balance >= 0) NOT VALID;
CREATE VIEW account_id AS SELECT id FROM account;
CREATE MATERIALIZED VIEW total AS SELECT id, sum(id) FROM owner GROUP BY id;
CREATE UNIQUE INDEX ON total (id);
CREATE TABLE event (day int NOT NULL, owner_id int) PARTITION BY RANGE (day);
CREATE TABLE event_1 PARTITION OF event FOR VALUES FROM (0) TO (10);
CREATE TABLE event_2 (day int NOT NULL, owner_id int);
CREATE TABLE event_3 (day int NOT NULL CHECK (day >= 20 AND day < 30), owner_id int);
CREATE TABLE visit (region text) PARTITION BY LIST (region);
CREATE TABLE visit_other PARTITION OF visit DEFAULT;
CREATE SCHEMA "Old Data";
CREATE TABLE "Old Data"."Order" ("user" int, "Total" int);
$schema$ AS schema \gset

SELECT cases(:'schema', about => 'blocking', cases => $cases$
table-rewrite   | ALTER TABLE account ALTER balance TYPE bigint
table-rewrite   | ALTER TABLE account ALTER name TYPE varchar(20)
table-rewrite   | ALTER TABLE account ALTER balance TYPE positive
-               | ALTER TABLE account ALTER name TYPE text
table-rewrite   | ALTER TABLE account ALTER opened TYPE timestamptz
-               | SET timezone = 'UTC'; ALTER TABLE account ALTER opened TYPE timestamptz
table-rewrite   | ALTER TABLE account ADD token uuid DEFAULT gen_random_uuid()
table-rewrite   | ALTER TABLE account ADD number int GENERATED ALWAYS AS IDENTITY
table-rewrite   | ALTER TABLE account ADD level positive DEFAULT 1
-               | ALTER TABLE account ADD seen timestamptz NOT NULL DEFAULT now()
table-rewrite   | ALTER TABLE owner SET UNLOGGED
-               | ALTER TABLE owner SET LOGGED
table-rewrite   | CLUSTER account USING account_pkey
table-rewrite:2 | -- idemkey: no-transaction
                | VACUUM FULL account
-               | -- idemkey: no-transaction
                | VACUUM account
table-rewrite   | REFRESH MATERIALIZED VIEW total
-               | REFRESH MATERIALIZED VIEW CONCURRENTLY total
-               | TRUNCATE event_2; ALTER TABLE event_2 ALTER day TYPE bigint
table-rewrite   | TRUNCATE event_2; INSERT INTO event_2 SELECT generate_series(1, 100000); ALTER TABLE event_2 ALTER day TYPE bigint
-               | CREATE TABLE fresh (n int); ALTER TABLE fresh ALTER n TYPE bigint

blocking-index  | CREATE INDEX ON account (kind)
blocking-index  | CREATE INDEX ON elsewhere (kind)
blocking-index  | REINDEX (VERBOSE) INDEX account_name
blocking-index  | ALTER TABLE account ADD UNIQUE (kind)
blocking-index  | ALTER TABLE account ADD EXCLUDE (kind WITH =)
blocking-index  | ALTER TABLE account ALTER email TYPE text
blocking-index  | ALTER TABLE account ADD tag text NOT NULL UNIQUE
blocking-index  | ALTER TABLE event_2 ADD tag text NOT NULL, ADD PRIMARY KEY (tag)
blocking-index  | ALTER INDEX account_name SET TABLESPACE other
-               | CREATE INDEX IF NOT EXISTS account_name ON account (name)
-               | CREATE INDEX ON ONLY event (owner_id)
-               | ALTER TABLE account ADD UNIQUE USING INDEX account_name
-               | -- idemkey: no-transaction
                | CREATE INDEX CONCURRENTLY ON account (kind)

constraint-scan | ALTER TABLE account ADD CHECK (balance < 1000)
-               | ALTER TABLE account ADD CHECK (balance < 1000) NOT VALID
constraint-scan | ALTER TABLE account ADD FOREIGN KEY (owner_id) REFERENCES owner
-               | ALTER TABLE account ADD payer int REFERENCES owner
constraint-scan | ALTER TABLE account ADD payer int DEFAULT 1 REFERENCES owner
constraint-scan | ALTER TABLE account ALTER name SET NOT NULL
-               | ALTER TABLE account ALTER kind SET NOT NULL
constraint-scan | ALTER TABLE account ALTER code TYPE text
constraint-scan | ALTER TABLE account ADD city text, VALIDATE CONSTRAINT solvent
constraint-scan | ALTER TABLE event ATTACH PARTITION event_2 FOR VALUES FROM (10) TO (20)
-               | ALTER TABLE event ATTACH PARTITION event_3 FOR VALUES FROM (20) TO (30)
constraint-scan | ALTER TABLE account ADD city text, ALTER city SET NOT NULL
constraint-scan | ALTER DOMAIN score SET NOT NULL
-               | ALTER DOMAIN positive SET NOT NULL

work-under-lock:2 | ALTER TABLE account ADD city text;
                  | ALTER TABLE account VALIDATE CONSTRAINT solvent
-                 | ALTER TABLE account VALIDATE CONSTRAINT solvent;
                  | ALTER TABLE account ADD city text
work-under-lock:2 | LOCK owner IN SHARE MODE;
                  | SELECT count(*) FROM account
-                 | LOCK owner IN SHARE UPDATE EXCLUSIVE MODE;
                  | SELECT count(*) FROM account
-                 | ALTER TABLE account ADD city text;
                  | UPDATE account SET city = 'Oslo' WHERE id = 1
-                 | -- idemkey: no-transaction
                  | ALTER TABLE account ADD city text;
                  | UPDATE account SET city = 'Oslo'
-                 | BEGIN; ALTER TABLE account ADD city text; COMMIT;
                  | BEGIN; UPDATE account SET city = 'Oslo'; COMMIT
work-under-lock:3 | CREATE TABLE copy AS SELECT * FROM account;
                  | ALTER TABLE account ADD city text;
                  | CREATE INDEX ON copy (name)
-                 | CREATE TABLE seeded (n int); INSERT INTO seeded VALUES (1);
                  | ALTER TABLE account ADD city text;
                  | CREATE INDEX ON seeded (n)
-- Nobody writes to a view's own rows, or to a table that is gone.
-                 | DROP VIEW account_id; SELECT count(*) FROM account
-                 | DROP TABLE event_2; SELECT count(*) FROM account
work-under-lock   | DROP TABLE event_2; CREATE TABLE event_2 (); SELECT count(*) FROM account
$cases$);

-- Messages and fixes
CREATE FUNCTION pg_temp.show(schema text, migration text) RETURNS SETOF text LANGUAGE sql
    AS $$ SELECT lint(schema, migration, show => 'message fix', about => 'blocking') $$;

SELECT pg_temp.show(:'schema', 'ALTER TABLE account ALTER name TYPE int USING length(name)');
SELECT pg_temp.show(:'schema', 'ALTER TABLE elsewhere ALTER name TYPE text');
SELECT pg_temp.show(:'schema', 'ALTER TABLE account ALTER email TYPE text');
SELECT pg_temp.show(:'schema', 'ALTER TABLE account ADD token uuid NOT NULL DEFAULT gen_random_uuid() UNIQUE');
SELECT pg_temp.show(:'schema', 'ALTER TABLE owner ADD number bigserial, ADD twice int GENERATED ALWAYS AS (id * 2) STORED');
SELECT pg_temp.show(:'schema', 'ALTER TABLE account ADD level positive DEFAULT 1');
SELECT pg_temp.show(:'schema', 'ALTER TABLE owner SET UNLOGGED');
SELECT pg_temp.show(:'schema', 'CLUSTER account USING account_pkey');
SELECT pg_temp.show(:'schema', 'REFRESH MATERIALIZED VIEW total');
SELECT pg_temp.show(:'schema', 'REINDEX TABLE account');
SELECT pg_temp.show(:'schema', $$create unique index on "Old Data"."Order" -- why
    ("user", /* and */ "Total") where "Total" > 0 -- done$$);
SELECT pg_temp.show(:'schema', 'CREATE INDEX event_owner ON event (owner_id)');
SELECT pg_temp.show(:'schema', 'ALTER TABLE event ADD PRIMARY KEY (day)');
SELECT pg_temp.show(:'schema', 'ALTER TABLE account DROP CONSTRAINT account_pkey, ADD PRIMARY KEY (id, name)');
SELECT pg_temp.show(:'schema', $$ALTER TABLE account DROP opened, ADD CHECK (kind IN ('a, b', 'c')),
    ADD FOREIGN KEY (owner_id) REFERENCES owner ON DELETE CASCADE$$);
SELECT pg_temp.show(:'schema', 'ALTER TABLE event ADD FOREIGN KEY (owner_id) REFERENCES owner');
SELECT pg_temp.show(:'schema', 'ALTER TABLE "Old Data"."Order" ALTER "user" SET NOT NULL');
SELECT pg_temp.show(:'schema', 'ALTER TABLE event ATTACH PARTITION event_2 FOR VALUES FROM (10) TO (20)');
SELECT pg_temp.show(:'schema', $$CREATE TABLE visit_eu PARTITION OF visit FOR VALUES IN ('de', 'fr')$$);
SELECT pg_temp.show(:'schema', 'ALTER DOMAIN score ADD CONSTRAINT stars CHECK (VALUE <= 5)');
SELECT pg_temp.show(:'schema', $$
ALTER TABLE owner ADD city text;
ALTER TABLE account VALIDATE CONSTRAINT solvent;
UPDATE account SET balance = 0$$);
SELECT pg_temp.show(:'schema', $$
CREATE TABLE copy AS SELECT * FROM account;
ALTER TABLE copy ADD FOREIGN KEY (owner_id) REFERENCES owner$$);

-- The catalog's estimates are quoted.
CREATE TABLE measured (n int);
INSERT INTO measured SELECT generate_series(1, 1000);
ANALYZE measured;
SELECT lint('', 'CREATE INDEX ON measured (n)', show => 'message', about => 'blocking');
DROP TABLE measured;

-- A query that reads no row does no work under an earlier lock.
SELECT cases('CREATE TABLE t (id int, v int); CREATE TABLE u (id int, v int)',
    about => 'blocking unbatched-backfill', cases => $cases$
- | ALTER TABLE t ADD c int; CREATE TABLE x AS SELECT * FROM t WHERE false
- | ALTER TABLE t ADD c int; CREATE TABLE x AS SELECT * FROM t WHERE v > 0 AND 1 = 0
- | ALTER TABLE t ADD c int; CREATE TABLE x AS SELECT * FROM t ORDER BY v LIMIT 0
- | ALTER TABLE t ADD c int; CREATE TABLE x AS SELECT * FROM t WITH NO DATA
- | ALTER TABLE t ADD c int; CREATE TABLE x AS TABLE u UNION TABLE u LIMIT 0
- | ALTER TABLE t ADD c int; SELECT * INTO x FROM (SELECT * FROM t) s WHERE 1 <> 1 OR NOT true
- | ALTER TABLE t ADD c int; INSERT INTO u SELECT id, v FROM t WHERE 0 > 1
- | ALTER TABLE t ADD c int; UPDATE t SET c = 1 WHERE false
work-under-lock | ALTER TABLE t ADD c int; CREATE TABLE x AS SELECT * FROM t WHERE 1 = 1
work-under-lock | ALTER TABLE t ADD c int; CREATE TABLE x AS SELECT * FROM t WHERE false OR v > 0
work-under-lock | ALTER TABLE t ADD c int; CREATE TABLE x AS SELECT t.* FROM t LEFT JOIN u ON false
work-under-lock | ALTER TABLE t ADD c int;
                | WITH i AS (INSERT INTO u SELECT id, v FROM t RETURNING id) SELECT * FROM i LIMIT 0
$cases$);
