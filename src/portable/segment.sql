-- Splitting the text of a statement into code, strings, quoted names, comments and parameters.
--
-- A regular expression cannot find the end of a dollar-quoted string or of a nested comment.  So we cut the
-- text into pieces that do not depend on their context, and then join them.  A piece is one character
-- that can begin or end a segment, or a run of other characters.

CREATE FUNCTION idemkey.last_piece(pieces text[], first integer, kind text) RETURNS integer
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    i integer := first + 1;
    depth integer := 1;
    width integer;
BEGIN
    CASE kind
    WHEN 'line comment' THEN
        WHILE pieces[i + 1] NOT IN (E'\n', E'\r') LOOP
            i := i + 1;
        END LOOP;
    WHEN 'comment' THEN
        WHILE depth > 0 AND i < cardinality(pieces) LOOP
            width := CASE pieces[i + 1] || pieces[i + 2] WHEN '/*' THEN 1 WHEN '*/' THEN -1 ELSE 0 END;
            depth := depth + width;
            i := i + 1 + abs(width);
        END LOOP;
    WHEN 'dollar string' THEN
        width := CASE pieces[first + 1] WHEN '$' THEN 2 ELSE 3 END;
        i := first + width;
        WHILE NOT (pieces[i] = '$' AND pieces[i + 1] = pieces[first + 1] AND pieces[i + width - 1] = '$') LOOP
            i := i + 1;
        END LOOP;
        i := i + width - 1;
    ELSE
        WHILE pieces[i] <> pieces[first] OR pieces[i + 1] = pieces[first] LOOP
            i := i + CASE WHEN pieces[i] = pieces[first] OR kind = 'escape string' AND pieces[i] = E'\\' THEN 2 ELSE 1 END;
        END LOOP;
    END CASE;
    RETURN least(i, cardinality(pieces));
END
$$;
COMMENT ON FUNCTION idemkey.last_piece IS
    'internal: the piece that ends a comment, a string or a quoted name';

-- The kind is "unicode" for a string or a name after U&.  That prefix, like the E of an escape string, is in
-- the code before it.
CREATE FUNCTION idemkey.segments(statement text) RETURNS TABLE (kind text, segment text)
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    pieces text[] COLLATE "C" := ARRAY(
        SELECT (regexp_matches(statement COLLATE "C", '[0-9]+|[^''"$\\/*\n\r0-9-][^''"$\\/*\n\r-]*|.', 'g'))[1]);
    i integer := 1;
    last integer;
    before text COLLATE "C" := ''; -- the last two characters, if they are code
    parts text[];
BEGIN
    WHILE i <= cardinality(pieces) LOOP
        segment := pieces[i];
        kind := CASE segment
            WHEN '''' THEN CASE WHEN before ~ '(^|[\u0001-\u0023%-/:-@[-^`{-\u007f])[eE]$' THEN 'escape string' ELSE 'string' END
            WHEN '"' THEN 'quoted name'
            WHEN '-' THEN CASE pieces[i + 1] WHEN '-' THEN 'line comment' END
            WHEN '/' THEN CASE pieces[i + 1] WHEN '*' THEN 'comment' END
            WHEN '$' THEN CASE WHEN before ~ '[^\u0001-\u0023%-/:-@[-^`{-\u007f]$' THEN NULL
                WHEN pieces[i + 1] ~ '^[0-9]' THEN 'parameter'
                WHEN pieces[i + 1] = '$' OR pieces[i + 2] = '$' AND pieces[i + 1] ~ '^[^\u0001-/:-@[-^`{-\u007f]+$'
                    THEN 'dollar string' END END;
        last := i;
        IF kind = 'parameter' THEN
            last := i + 1;
            segment := segment || pieces[last];
        ELSIF kind IS NOT NULL THEN
            last := idemkey.last_piece(pieces, i, kind);
            parts := '{}';
            FOR j IN i .. last LOOP
                parts := parts || pieces[j];
            END LOOP;
            segment := array_to_string(parts, '');
        END IF;
        IF kind IN ('string', 'quoted name') AND before ~* '^u&$' THEN
            kind := 'unicode';
        END IF;

        before := CASE WHEN kind IS NULL THEN right(before || segment, 2) ELSE '' END;
        kind := coalesce(kind, 'code');
        RETURN NEXT;
        i := last + 1;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.segments IS
    'internal: all of a statement''s text, in order';
