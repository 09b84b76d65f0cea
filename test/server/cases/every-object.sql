-- One of each kind of object, with names that need quotes, and dependencies that run
-- against the order of kinds and of names.
CREATE ROLE "Shop owner" LOGIN PASSWORD 'secret-role';
CREATE ROLE reader;
CREATE ROLE clerk BYPASSRLS IN ROLE reader;
CREATE SCHEMA "Shop" AUTHORIZATION "Shop owner";
CREATE EXTENSION citext SCHEMA "Shop";
CREATE EXTENSION postgres_fdw;
CREATE EXTENSION dblink;
SET search_path = "Shop", public;

CREATE COLLATION plain (LOCALE = 'C');
CREATE TEXT SEARCH DICTIONARY words (TEMPLATE = simple, ACCEPT = false);
CREATE TEXT SEARCH CONFIGURATION search (PARSER = default);
ALTER TEXT SEARCH CONFIGURATION search ADD MAPPING FOR asciiword WITH words, simple;
CREATE TYPE state AS ENUM ('new', 'it''s');
CREATE TYPE span AS RANGE (SUBTYPE = float8);
CREATE FUNCTION steady() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
CREATE DOMAIN cents AS int DEFAULT steady() NOT NULL CHECK (VALUE >= steady());
CREATE TYPE amount AS (cents cents, states state[]);
CREATE AGGREGATE total (int) (SFUNC = int4pl, STYPE = int, INITCOND = '0');
CREATE FUNCTION same(state, text) RETURNS boolean LANGUAGE sql AS 'SELECT $1::text = $2';
CREATE OPERATOR === (FUNCTION = same, LEFTARG = state, RIGHTARG = text);
CREATE CAST (text AS state) WITH INOUT AS ASSIGNMENT;

CREATE TABLE "Order" (
    id int GENERATED ALWAYS AS IDENTITY (START 5) PRIMARY KEY,
    number serial,
    gone int,
    state state DEFAULT 'new',
    code varchar(9) COLLATE plain UNIQUE DEFERRABLE,
    email citext,
    price amount,
    placed timestamptz DEFAULT '2020-01-02 03:04+00',
    twice int GENERATED ALWAYS AS (id * steady()) STORED,
    period span,
    EXCLUDE USING gist (period WITH &&)
) WITH (fillfactor = 80);
ALTER TABLE "Order" DROP gone, ALTER code SET (n_distinct = -1), OWNER TO "Shop owner";
CREATE TABLE "An archive" (saved "Order"[]);
CREATE FUNCTION latest() RETURNS int LANGUAGE sql RETURN (SELECT max(id) FROM "Order");
CREATE UNLOGGED TABLE note (order_id int DEFAULT latest(), body text);
CREATE TABLE line (order_id int NOT NULL REFERENCES "Order" ON DELETE CASCADE, n int);
ALTER TABLE line ADD CHECK (n > 0) NOT VALID, REPLICA IDENTITY FULL;
CREATE INDEX ON note USING gin (to_tsvector('search', body)) WHERE order_id > 0;
CREATE STATISTICS together ON order_id, n FROM line;
CREATE SEQUENCE ticket INCREMENT 10 MAXVALUE 1000 CYCLE;

CREATE TABLE event (day date, id int REFERENCES "Order", PRIMARY KEY (day, id), CHECK (id > 0))
    PARTITION BY RANGE (day);
CREATE TABLE an_event PARTITION OF event FOR VALUES FROM ('2020-01-01') TO ('2021-01-01');
CREATE TABLE other_event PARTITION OF event DEFAULT;
CREATE INDEX ON event (id);

CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER touch BEFORE UPDATE ON event FOR EACH ROW EXECUTE FUNCTION touch();
CREATE TRIGGER idle BEFORE UPDATE ON line FOR EACH ROW EXECUTE FUNCTION touch();
ALTER TABLE line DISABLE TRIGGER idle, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
ALTER TABLE an_event DISABLE TRIGGER touch, CLUSTER ON an_event_pkey;
CREATE POLICY own ON line FOR UPDATE TO reader, clerk USING (n > 0) WITH CHECK (n < 9);
CREATE POLICY few ON line AS RESTRICTIVE USING (n < latest());
CREATE RULE keep AS ON DELETE TO note DO INSTEAD NOTHING;

CREATE VIEW an_outer_view WITH (security_barrier) AS SELECT 1 AS id;
CREATE VIEW inner_view AS SELECT id, email FROM "Order" GROUP BY id;
CREATE OR REPLACE VIEW an_outer_view WITH (security_barrier) AS SELECT id FROM inner_view;
CREATE FUNCTION a_listing() RETURNS SETOF an_outer_view LANGUAGE sql AS 'TABLE "Shop".an_outer_view';
CREATE MATERIALIZED VIEW sums AS SELECT total(n) FROM line;
CREATE UNIQUE INDEX ON sums (total);
CREATE PROCEDURE tidy(days int DEFAULT 7) LANGUAGE sql AS 'SELECT 1';
CREATE PUBLICATION feed FOR TABLE line WITH (publish = 'insert');

COMMENT ON TABLE line IS 'It''s a line';
COMMENT ON COLUMN line.n IS 'How many';
GRANT USAGE ON SCHEMA "Shop" TO reader;
GRANT SELECT, UPDATE (code) ON "Order" TO reader;
GRANT INSERT ON line TO clerk WITH GRANT OPTION;
GRANT USAGE ON SEQUENCE ticket TO clerk;
REVOKE ALL ON FUNCTION latest FROM PUBLIC;
ALTER DEFAULT PRIVILEGES FOR ROLE "Shop owner" IN SCHEMA "Shop" GRANT SELECT ON TABLES TO reader;

CREATE SERVER bank FOREIGN DATA WRAPPER postgres_fdw;
CREATE FOREIGN TABLE rate (id int) SERVER bank;
CREATE FUNCTION watch() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE EVENT TRIGGER watch ON sql_drop WHEN TAG IN ('DROP TABLE') EXECUTE FUNCTION watch();
RESET search_path;
