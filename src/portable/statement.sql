-- Reading the statement of execute().  SQL cannot get at the server's parse tree, so we split
-- the text into tokens, and find its names by the words around them.

-- Return every piece of the text, in order.  A regular expression cannot find the end of a
-- dollar-quoted string or of a nested comment, so after each of those we start again.
CREATE FUNCTION idemkey.tokens(statement text) RETURNS SETOF text
    LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    rest text COLLATE "C" := statement;
    token text COLLATE "C";
    used integer;
    depth integer;
    piece text;
BEGIN
    <<again>>
    LOOP
        used := 0;
        FOR token IN
            SELECT match[1] FROM regexp_matches(rest, $re$(\s+|--[^\n\r]*|/\*|::|\$[0-9]+
                |\$([^\u0001-@[-^`{-\u007f][^\u0001-/:-@[-^`{-\u007f]*){0,1}\$
                |[eE]'([^'\\]|\\.|'')*'|('[^']*')+|("[^"]*")+
                |[^\u0001-@[-^`{-\u007f][^\u0001-\u0023%-/:-@[-^`{-\u007f]*|.)$re$, 'gx') AS match
        LOOP
            IF token = '/*' THEN
                token := '';
                depth := 0;
                FOR piece IN SELECT match[1] FROM regexp_matches(substr(rest, used + 1), '(/\*|\*/|[^*/]+|.)', 'g') AS match LOOP
                    token := token || piece;
                    depth := depth + CASE piece WHEN '/*' THEN 1 WHEN '*/' THEN -1 ELSE 0 END;
                    EXIT WHEN depth = 0;
                END LOOP;
            ELSIF token ~ '^[$].*[$]$' THEN
                token := token || split_part(substr(rest, used + length(token) + 1), token, 1) || token;
                token := substr(rest, used + 1, length(token));
            ELSE
                used := used + length(token);
                RETURN NEXT token;
                CONTINUE;
            END IF;
            RETURN NEXT token;
            rest := substr(rest, used + length(token) + 1);
            CONTINUE again;
        END LOOP;
        RETURN;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.tokens IS
    'internal: the tokens of a statement, with its white space and comments';

-- Unquoted words are put in lower case.  The parts of a dotted name, and the characters of
-- an operator, are joined.  Every string is put in plain quotes.
CREATE FUNCTION idemkey.words(tokens text[]) RETURNS text[]
    LANGUAGE plpgsql STABLE
AS $$
DECLARE
    words text[] COLLATE "C" := '{}';
    word text COLLATE "C" := '';
    previous text COLLATE "C" := '';
    token text COLLATE "C";
BEGIN
    FOREACH token IN ARRAY tokens LOOP
        IF token ~ '^([eE]''|[$][^0-9].*[$]$)' THEN
            EXECUTE 'SELECT ' || token INTO token;
            token := '''' || replace(token, '''', '''''') || '''';
        ELSIF previous = '&' AND word = '&' AND words[cardinality(words)] = 'u' AND token ~ '^["'']' THEN
            RAISE 'cannot run a statement with U& under a key' USING ERRCODE = 'feature_not_supported';
        END IF;
        IF token !~ '^(\s|--|/\*)' THEN
            IF word ~ '[.]$' OR token = '.' OR previous || token ~ '^[-+*/<>=~!@#%^&|`\u003f]{2}$' THEN
                word := word || CASE WHEN token ~ '^"' THEN token ELSE lower(token) END;
            ELSE
                words := words || word;
                word := CASE WHEN token ~ '["'']' THEN token ELSE lower(token) END;
            END IF;
        END IF;
        previous := token;
    END LOOP;
    RETURN array_remove(words || word, '');
END
$$;
COMMENT ON FUNCTION idemkey.words IS
    'internal: the tokens of a statement that have a meaning';

-- Refuse all but one INSERT, UPDATE, DELETE, MERGE or SELECT, and say whether it returns rows.
CREATE FUNCTION idemkey.check_statement(words text[]) RETURNS boolean
    LANGUAGE plpgsql STABLE
AS $$
DECLARE
    count integer := 0;
    depth integer := 0;
    verb text;
BEGIN
    FOR i IN 1 .. cardinality(words) LOOP
        count := count + (words[i] <> ';' AND coalesce(words[i - 1], ';') = ';')::integer;
        depth := depth + CASE words[i] WHEN '(' THEN 1 WHEN ')' THEN -1 ELSE 0 END;
        IF words[i] = 'into' AND words[i - 1] NOT IN ('insert', 'merge', 'as') THEN
            RAISE 'cannot run SELECT INTO under a key' USING ERRCODE = 'feature_not_supported';
        ELSIF depth = 0 AND (words[i] = 'returning' OR verb IS NULL
            AND words[i] IN ('select', 'values', 'table', 'insert', 'update', 'delete', 'merge'))
        THEN
            verb := words[i];
        END IF;
    END LOOP;

    IF count = 0 THEN
        RAISE 'expected one statement, found 0' USING ERRCODE = 'syntax_error';
    ELSIF count > 1 THEN
        RAISE 'expected one statement, found %', count USING ERRCODE = 'syntax_error',
            HINT = 'Use idemkey.claim() to key several.';
    ELSIF words[1] NOT IN ('select', 'values', 'table', 'with', 'insert', 'update', 'delete', 'merge', '(') THEN
        IF words[1] IN (SELECT word FROM pg_get_keywords()) THEN
            RAISE 'cannot run % under a key', upper(words[1]) USING ERRCODE = 'feature_not_supported',
                HINT = 'The statement must be an INSERT, UPDATE, DELETE, MERGE or SELECT.';
        END IF;
    END IF;
    RETURN verb IS NULL OR verb NOT IN ('insert', 'update', 'delete', 'merge');
END
$$;
COMMENT ON FUNCTION idemkey.check_statement IS
    'internal: refuse a statement that cannot be keyed, and say whether it returns rows';

-- List the words that may name a table, a function, a type, an operator, or a relation in a
-- string.  "clause" has, for each open parenthesis, the clause that we are in.
CREATE FUNCTION idemkey.mentions(words text[]) RETURNS TABLE (kind text, name text, privilege text)
    LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    clause text[] := '{""}';
    depth integer := 1;
    word text COLLATE "C";
    previous text;
    next text;
    expects text; -- if a table's name is due, the privilege that it needs
BEGIN
    FOR i IN 1 .. cardinality(words) LOOP
        word := words[i];
        previous := coalesce(words[i - 1], '');
        next := coalesce(words[i + 1], '');
        name := word;
        kind := NULL;
        privilege := NULL;

        IF word IN ('only', 'lateral') THEN
            CONTINUE;
        ELSIF word IN ('(', '[') THEN
            depth := depth + 1;
            clause[depth] := CASE WHEN expects IS NOT NULL THEN 'from' WHEN previous = 'cast' THEN 'cast' ELSE '' END;
            CONTINUE;
        ELSIF word IN (')', ']') THEN
            depth := greatest(depth - 1, 1);
        ELSIF word IN ('select', 'values', 'with', 'set', 'where', 'group', 'having', 'window', 'order', 'limit',
            'returning', 'delete', 'merge', 'conflict', 'for') OR word = 'then' AND next IN ('update', 'insert')
        THEN
            clause[depth] := CASE WHEN word = 'for' AND clause[depth] = '' THEN '' ELSE word END;
        ELSIF word = 'from' AND clause[depth] <> '' AND previous <> 'distinct' OR word = 'join'
            OR word = 'using' AND clause[depth] IN ('target', 'merge') OR word = 'of' AND clause[depth] = 'for'
            OR word = 'table' OR word = ',' AND clause[depth] = 'from'
        THEN
            expects := CASE previous WHEN 'delete' THEN 'DELETE' ELSE 'SELECT' END;
            clause[depth] := CASE previous WHEN 'delete' THEN 'target' ELSE 'from' END;
            CONTINUE;
        ELSIF word = 'into' OR word = 'update' AND previous NOT IN ('for', 'key', 'do', 'then') THEN
            expects := CASE previous WHEN 'merge' THEN 'INSERT, UPDATE, DELETE' WHEN 'insert' THEN 'INSERT' ELSE 'UPDATE' END;
            CONTINUE;
        ELSIF word ~ '^[-+*/<>=~!@#%^&|`\u003f]+$' THEN
            kind := 'operator';
            name := replace(word, '!=', '<>');
        ELSIF word IN ('like', 'ilike', 'similar', 'in', 'nullif') OR word = 'distinct' AND next = 'from' THEN
            kind := 'operator';
            name := CASE word WHEN 'like' THEN '~~' WHEN 'ilike' THEN '~~*' WHEN 'similar' THEN '~' ELSE '=' END;
            name := CASE WHEN previous <> 'not' OR word IN ('nullif', 'distinct') THEN name
                WHEN word = 'in' THEN '<>' ELSE '!' || name END;
        ELSIF word ~ '^''' THEN
            name := replace(substr(word, 2, length(word) - 2), '''''', '''');
            kind := CASE WHEN next IN ('::', 'as') AND words[i + 2] IN ('regclass', 'pg_catalog.regclass')
                    OR previous = 'regclass' THEN 'relation'
                WHEN previous = '(' AND next IN (',', ')') THEN 'argument of ' || regexp_replace(words[i - 2], '^.*[.]|"', '', 'g') END;
        ELSIF word ~ '^("|[^\u0001-@[-^`{-\u007f])' THEN
            privilege := expects;
            kind := CASE WHEN expects IS NOT NULL AND (next <> '(' OR expects <> 'SELECT') THEN 'table'
                WHEN previous = '::' OR previous = 'as' AND clause[depth] = 'cast' OR next ~ '^''' THEN 'type'
                WHEN next = '(' AND previous <> 'as' THEN 'function' END;
        END IF;

        expects := NULL;
        IF kind IS NOT NULL THEN
            RETURN NEXT;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.mentions IS
    'internal: the names in a statement';

-- Resolve the names as write/executor/reference.c does, in the schemas "path".  A table is
-- listed each time that it is named.  Other objects are listed once, and only if their names
-- are unqualified and they are neither built in nor written in C.
CREATE FUNCTION idemkey.references_of(words text[], path name[])
RETURNS TABLE (kind text, schema text, name text, relation oid, privilege text)
    LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH spaces AS (
        SELECT n.oid, CASE n.oid WHEN pg_my_temp_schema() THEN 'pg_temp' ELSE nspname END::text AS schema, rank
        FROM unnest(path) WITH ORDINALITY AS listed (space, rank) JOIN pg_namespace AS n ON nspname = space
    ), named AS MATERIALIZED (
        SELECT kind, privilege, parts[cardinality(parts)]::name AS name, parts[cardinality(parts) - 1] AS qualifier
        FROM idemkey.mentions(words) AS m, LATERAL (
            SELECT array_agg(CASE WHEN part[1] ~ '^"' THEN replace(substr(part[1], 2, length(part[1]) - 2), '""', '"')
                ELSE lower(part[1] COLLATE "C") END)
            FROM regexp_matches(m.name, '(("[^"]*")+|[^".]+)', 'g') AS part) AS parsed (parts)
    ), functions AS (
        SELECT DISTINCT ON (name, proargtypes) name, schema, p.oid, prolang
        FROM named JOIN pg_proc AS p ON proname = name JOIN spaces ON spaces.oid = pronamespace
        WHERE kind = 'function' AND qualifier IS NULL AND schema <> 'pg_temp' ORDER BY name, proargtypes, rank
    ), operators AS (
        SELECT DISTINCT ON (name, oprleft, oprright) name, schema, o.oid,
            (SELECT prolang FROM pg_proc WHERE oid = oprcode) AS prolang
        FROM named JOIN pg_operator AS o ON oprname = name AND o.oid >= 16384 JOIN spaces ON spaces.oid = oprnamespace
        WHERE kind = 'operator' ORDER BY name, oprleft, oprright, rank
    ), types AS (
        SELECT DISTINCT ON (name) name, schema, t.oid, typtype
        FROM named JOIN pg_type AS t ON typname = name JOIN spaces ON spaces.oid = typnamespace
        WHERE qualifier IS NULL AND (kind = 'type' OR kind = 'function' AND name NOT IN (SELECT name FROM functions))
        ORDER BY name, rank
    ), relations AS (
        SELECT kind, schema, name, oid, privilege FROM named, LATERAL (
            SELECT coalesce(qualifier, schema) AS schema, c.oid
            FROM pg_class AS c LEFT JOIN spaces ON spaces.oid = relnamespace
            WHERE relname = name AND CASE WHEN qualifier IS NULL THEN rank IS NOT NULL
                ELSE relnamespace = coalesce(to_regnamespace(quote_ident(qualifier)), pg_my_temp_schema()) END
            ORDER BY rank LIMIT 1) AS found
        WHERE kind = 'table' OR qualifier IS NULL AND (kind = 'relation'
            OR EXISTS (
                SELECT FROM pg_proc WHERE proname = substring(kind FROM '^argument of (.*)')::name
                    AND proargtypes[0] = 'regclass'::regtype))
    )
    SELECT 'table', schema, name::text, oid, privilege FROM relations WHERE kind = 'table'
    UNION ALL
    SELECT DISTINCT kind, schema, name::text, NULL::oid, NULL FROM (
        SELECT 'relation', schema, name FROM relations WHERE kind <> 'table'
        UNION ALL
        SELECT kind, schema, name
        FROM (SELECT 'function' AS kind, * FROM functions
            UNION ALL SELECT 'operator', * FROM operators) AS routines
        WHERE oid >= 16384 AND schema <> 'idemkey' AND prolang <> (SELECT oid FROM pg_language WHERE lanname = 'c')
        UNION ALL
        SELECT 'type', schema, name FROM types WHERE oid >= 16384 AND typtype <> 'b' AND name <> 'idemkey'
    ) AS others (kind, schema, name);
END
$$;
COMMENT ON FUNCTION idemkey.references_of IS
    'internal: the objects that the names in a statement stand for';
