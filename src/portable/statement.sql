-- Reading the statement of execute().  SQL cannot get at the server's parse tree, so we split
-- the text into words, and find its names by the words around them.

IF to_regtype('idemkey.reading') IS NULL THEN
    CREATE TYPE idemkey.mention AS (kind text, qualifier text, name name, privilege text);
    CREATE TYPE idemkey.reading AS (has_rows boolean, may_repeat_names boolean, template text, parameters integer[],
        tables idemkey.mention[], others idemkey.mention[], routines name[], operators name[], function_schemas name[]);
END IF;
COMMENT ON TYPE idemkey.mention IS
    'internal: a name in a statement, and for a table the privilege that the statement needs on it';
COMMENT ON TYPE idemkey.reading IS
    'internal: all that execute() needs to know of a statement and that only its text decides';

-- The code is in lower case and has no comments, and each string is in plain quotes.  The parts of a
-- dotted name make one word, as do the characters of an operator.
CREATE FUNCTION idemkey.words(code text) RETURNS text[]
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    name constant text := '(("[^"]*")+|[^\u0001-@[-^`{-\u007f][^\u0001-\u0023%-/:-@[-^`{-\u007f]*)';
    pattern constant text := format($re$('[^']*')+|([.]\s*){0,1}%1$s(\s*[.]\s*(%1$s|[*]))*|[$]{0,1}[0-9]+[.]{0,1}|::|%2$s|\S$re$,
        name, '[-+*/<>=~!@#%^&|`\u003f]+');
BEGIN
    -- Capturing is slow, so we make every group one that does not.  \x3f is a question mark.
    RETURN ARRAY(SELECT (regexp_matches(code COLLATE "C", replace(pattern, '(', E'(\x3f:'), 'g'))[1]);
END
$$;
COMMENT ON FUNCTION idemkey.words IS
    'internal: the tokens of a statement''s code';

-- Refuse all but one INSERT, UPDATE, DELETE, MERGE or SELECT, and say whether it returns rows.
CREATE FUNCTION idemkey.check_statement(words text[]) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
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
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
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

CREATE FUNCTION idemkey.name_parts(name text) RETURNS text[]
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF name COLLATE "C" !~ '[".\s]' THEN
        RETURN ARRAY[lower(name COLLATE "C")];
    END IF;
    RETURN ARRAY(
        SELECT CASE WHEN part[1] ~ '^"' THEN replace(substr(part[1], 2, length(part[1]) - 2), '""', '"') ELSE lower(part[1]) END
        FROM regexp_matches(name COLLATE "C", '(("[^"]*")+|[^".\s]+)', 'g') AS part);
END
$$;
COMMENT ON FUNCTION idemkey.name_parts IS
    'internal: the parts of a dotted name, without their quotes';

-- Two columns of one name have the same value if RETURNING lists only an INSERT's one table, or only plain names.
CREATE FUNCTION idemkey.may_repeat_names(words text[]) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    listed text[] := array_remove(words[array_position(words, 'returning') + 1 : ], ';');
BEGIN
    RETURN (words[1] = 'insert' AND listed = '{*}'
        OR array_to_string(listed, ' ') COLLATE "C" ~ '^([a-z_][a-z_0-9]*( , |$))+$' AND NOT listed && '{true, false, null}') IS NOT TRUE;
END
$$;
COMMENT ON FUNCTION idemkey.may_repeat_names IS
    'internal: false if a statement surely returns no two values under one name';

-- The planner copies a whole array for each reference to it, so a statement that has many reads a cursor
-- instead.  Literals would be simpler, but an error would then write them all to the log.  Citus
-- may plan the statement on a node that does not have the cursor.
CREATE FUNCTION idemkey.reads_cursor(parameters integer[]) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN cardinality(parameters) > 32 AND NOT idemkey.may_have_citus();
COMMENT ON FUNCTION idemkey.reads_cursor IS
    'internal: whether a statement uses its parameters too often to read them from an array';

-- The template is for format().  For each use of a parameter, it reads the next input and casts that to a %s.
-- "parameters" has their numbers.  A cast would give a result column its type's name.  So where a parameter may be
-- such a column, the operator idemkey.+ leaves it unnamed, as $n does.
CREATE FUNCTION idemkey.read_statement(statement text) RETURNS idemkey.reading
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    kind text;
    segment text COLLATE "C";
    code text[] := '{}';
    template text[] := '{}';
    parameters integer[] := '{}';
    places integer[] := '{}';
    lists_columns boolean := false;
    words text[];
    named record;
    parts text[];
    mention idemkey.mention;
    tables idemkey.mention[] := '{}';
    others idemkey.mention[] := '{}';
    routines name[];
    operators name[];
    function_schemas name[];
BEGIN
    FOR kind, segment IN SELECT * FROM idemkey.segments(statement) LOOP
        IF kind = 'parameter' AND length(segment) <= 10 THEN
            parameters := parameters || substr(segment, 2)::integer;
            places := places || (cardinality(template) + 1);
            template := template || CASE WHEN lists_columns THEN '(OPERATOR(idemkey.+) ' ELSE '(' END;
        ELSE
            template := template || replace(segment, '%', '%%');
        END IF;

        IF kind = 'code' THEN
            segment := lower(segment);
            lists_columns := lists_columns OR segment LIKE '%select%' OR segment LIKE '%returning%';
        ELSIF kind IN ('comment', 'line comment') THEN
            segment := ' ';
        ELSIF kind LIKE '%string' THEN
            IF kind = 'escape string' THEN
                code[cardinality(code)] := left(code[cardinality(code)], -1);
                segment := 'E' || segment;
            END IF;
            -- A string matters only as the name of a relation, and a long one would be slow to split.
            IF octet_length(segment) > 1000 THEN
                segment := '''''';
            ELSIF kind <> 'string' THEN
                EXECUTE 'SELECT ' || segment INTO segment;
                segment := '''' || replace(segment, '''', '''''') || '''';
            END IF;
        ELSIF kind = 'unicode' THEN
            RAISE 'cannot run a statement with U& under a key' USING ERRCODE = 'feature_not_supported';
        END IF;
        code := code || segment;
    END LOOP;
    FOR n IN 1 .. cardinality(places) LOOP
        template[places[n]] := template[places[n]]
            || format(CASE WHEN idemkey.reads_cursor(parameters) THEN 'idemkey.fetch_input($2, %s)' ELSE '$1[%s]' END, n) || '::%s)';
    END LOOP;
    words := idemkey.words(array_to_string(code, ''));

    -- A table counts each time that it is named.
    FOR named IN
        SELECT DISTINCT m.kind, m.name, m.privilege, CASE m.kind WHEN 'table' THEN m.ordinality END
        FROM idemkey.mentions(words) WITH ORDINALITY AS m
    LOOP
        parts := idemkey.name_parts(named.name);
        mention := ROW(named.kind, parts[cardinality(parts) - 1], parts[cardinality(parts)], named.privilege);
        IF mention.kind = 'table' THEN
            tables := tables || mention;
        ELSIF mention.qualifier IS NULL THEN
            others := others || mention;
            IF mention.kind = 'operator' THEN
                operators := operators || mention.name;
            ELSIF mention.kind IN ('function', 'type') THEN
                routines := routines || mention.name;
            ELSE
                routines := routines || coalesce(substring(mention.kind FROM '^argument of (.*)'), 'regclass')::name;
            END IF;
        ELSIF mention.kind = 'function' AND mention.qualifier NOT IN ('pg_catalog', 'idemkey') THEN
            function_schemas := function_schemas || mention.qualifier::name;
        END IF;
    END LOOP;
    RETURN ROW(idemkey.check_statement(words), idemkey.may_repeat_names(words), array_to_string(template, ''), parameters,
        tables, others, routines, operators, function_schemas);
END
$$;
COMMENT ON FUNCTION idemkey.read_statement IS
    'internal: check the statement of execute(), and find its parameters and names';
