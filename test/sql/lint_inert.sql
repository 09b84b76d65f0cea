-- Lint runs nothing.  Everything here that could run raises an error.
\pset format unaligned
\pset tuples_only on
BEGIN;
CREATE FUNCTION trap(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('trap.armed', true) = 'on' THEN
        RAISE 'a user function ran';
    END IF;
    RETURN $1;
END $$;
CREATE FUNCTION inlined() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT trap(1)';
CREATE DOMAIN guarded AS int DEFAULT trap(1) CHECK (VALUE > trap(0));
CREATE TYPE pair AS (a guarded, b int);
CREATE FUNCTION to_pair(int) RETURNS pair IMMUTABLE LANGUAGE sql AS 'SELECT trap($1)::guarded, 1';
CREATE CAST (int AS pair) WITH FUNCTION to_pair AS IMPLICIT;
CREATE TABLE trapped (
    id int PRIMARY KEY DEFAULT trap(1) CHECK (id > trap(0)),
    n int,
    g guarded,
    gs guarded[] DEFAULT '{1}'
);
CREATE INDEX trapped_sum ON trapped ((n + trap(1))) WHERE n > trap(0);
CREATE VIEW trapped_view AS SELECT id, inlined() FROM trapped;
CREATE TABLE trapped_parts (n int) PARTITION BY LIST ((n + trap(1)));
CREATE TABLE trapped_rest PARTITION OF trapped_parts DEFAULT;
CREATE FUNCTION on_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM trap(1); END';
CREATE EVENT TRIGGER on_ddl ON ddl_command_start EXECUTE FUNCTION on_ddl();
CREATE ROLE regress_visitor;

SET trap.armed = on;
SET ROLE regress_visitor;
SET TRANSACTION READ ONLY;

SELECT script, (SELECT string_agg(rule, ' ') FROM idemkey.lint(script) WHERE hazard = 'blocking')
FROM unnest(ARRAY[
    'ALTER TABLE trapped ADD a int DEFAULT trap(1)',
    'ALTER TABLE trapped ADD a int DEFAULT inlined()',
    'ALTER TABLE trapped ADD a guarded',
    $$ALTER TABLE trapped ADD a guarded[] DEFAULT '{1}'$$,
    $$ALTER TABLE trapped ADD a pair DEFAULT '(1,1)'$$,
    'ALTER TABLE trapped ALTER n TYPE pair',
    'ALTER TABLE trapped ALTER n TYPE guarded USING trap(2)',
    'ALTER TABLE trapped ALTER n SET NOT NULL',
    'ALTER TABLE trapped ADD CHECK (n > trap(1))',
    'ALTER DOMAIN guarded ADD CHECK (VALUE > trap(2))',
    'CREATE INDEX ON trapped ((g + trap(1)))',
    'CREATE TABLE part PARTITION OF trapped_parts FOR VALUES IN (trap(1))',
    $$INSERT INTO trapped (g, gs) VALUES ('1', '{1}')$$,
    'UPDATE trapped SET g = trap(1) WHERE id = inlined()',
    'SELECT trap(1), 1::pair FROM trapped_view',
    'DO $$ DECLARE g guarded := trap(1); BEGIN PERFORM trap(1); END $$',
    $$CREATE FUNCTION f(guarded DEFAULT '1') RETURNS int LANGUAGE sql AS 'SELECT trap(1)'$$,
    'DROP FUNCTION trap CASCADE'
]) AS script;

-- Settings in a script do not reach the session that lints it.
SELECT count(*) FROM idemkey.lint('SET search_path = nowhere; SET trap.armed = off; RESET ROLE');
SELECT current_user, current_setting('search_path');

-- The trap was set.
\set VERBOSITY terse
SELECT inlined();
ROLLBACK;
