\set ECHO none
-- :body has every form of PL/pgSQL statement.  server_error() is what the
-- server's own compiler says of a body, and lint_error() what the linter does.

SELECT $body$#variable_conflict use_column
<<whole>>
DECLARE
    n CONSTANT numeric(4, 1) NOT NULL := 1.5;
    i int = 0;
    words text[] COLLATE "C" DEFAULT ARRAY['a', 'b'];
    stamp timestamp with time zone;
    "the row" pg_class%ROWTYPE;
    called pg_class.relname%TYPE;
    r record;
    other ALIAS FOR i;
    bound NO SCROLL CURSOR (low int) FOR SELECT low;
    unbound refcursor;
BEGIN
    i := 1; whole.i = i + 1; words[i + 1] := 'c'; "the row".relname := called;
    SELECT 1, 'a' INTO STRICT i, called; SELECT INTO r * FROM pg_class;
    INSERT INTO t VALUES (1) RETURNING a INTO i;
    WITH w AS (INSERT INTO t DEFAULT VALUES RETURNING a) SELECT a INTO i FROM w;
    PERFORM 1 FROM t WHERE a = 1;
    GET DIAGNOSTICS i = ROW_COUNT;
    EXECUTE 'SELECT $1' || called INTO STRICT i USING 1, 2;
    IF (CASE WHEN i > 0 THEN true END) THEN NULL;
    ELSIF count(*) > 0 FROM t THEN RETURN NEXT 1;
    ELSEIF i IN (1, 2) THEN RETURN QUERY SELECT 1;
    ELSE RETURN QUERY EXECUTE 'SELECT 1' USING i;
    END IF;
    CASE i WHEN 1, 2 THEN NULL; ELSE END CASE;
    CASE WHEN i > 0 THEN NULL; WHEN false THEN END CASE;
    <<again>> LOOP EXIT again WHEN i > 0; CONTINUE; END LOOP again;
    WHILE i < 3 LOOP i := i + 1; END LOOP;
    FOR j IN REVERSE 10..1 BY 2 LOOP END LOOP;
    FOR i, called IN SELECT 1, 'a' LOOP END LOOP;
    FOR r IN (VALUES (1)) LOOP END LOOP;
    FOR r IN EXECUTE called USING i LOOP END LOOP;
    FOR s IN bound(low := 1) LOOP END LOOP;
    FOREACH called SLICE 0 IN ARRAY words LOOP END LOOP;
    OPEN bound(1); FETCH NEXT FROM bound INTO i; MOVE bound; CLOSE bound;
    OPEN unbound SCROLL FOR SELECT 1; OPEN unbound FOR EXECUTE called;
    ASSERT i > 0, 'positive';
    RAISE NOTICE '% of 100%%', i USING HINT = 'a', DETAIL := 'b';
    CREATE RULE r AS ON INSERT TO t DO (NOTIFY a; NOTIFY b);
    CALL p(1); COMMIT AND CHAIN; ROLLBACK;
    DO $$ BEGIN END $$;
    DECLARE BEGIN
        RAISE unique_violation USING MESSAGE = 'a';
    EXCEPTION
        WHEN division_by_zero OR SQLSTATE '23505' THEN RAISE SQLSTATE '22012';
        WHEN OTHERS THEN GET STACKED DIAGNOSTICS called = MESSAGE_TEXT; RAISE;
    END;
    RETURN;
END whole;$body$ AS body \gset

CREATE FUNCTION pg_temp.definition(body text) RETURNS text
RETURN 'CREATE OR REPLACE FUNCTION pg_temp.f() RETURNS SETOF int LANGUAGE plpgsql AS $f$' || body || '$f$';

CREATE FUNCTION pg_temp.server_error(body text) RETURNS text LANGUAGE plpgsql
SET client_min_messages = error AS $$
BEGIN
    EXECUTE pg_temp.definition(body);
    RETURN NULL;
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END
$$;

CREATE FUNCTION pg_temp.lint_error(body text) RETURNS text
RETURN (SELECT string_agg(format('%s:%s %s', line, col - CASE line WHEN 1 THEN 80 ELSE 0 END, lint_test.unversioned(message)), ' ')
    FROM idemkey.lint(pg_temp.definition(body)) WHERE rule = 'syntax-error');
\set ECHO all
