-- Splitting the text of a statement into code, strings, quoted names, comments and parameters.
--
-- A regular expression cannot find the end of a dollar-quoted string or of a nested comment, so we take one
-- segment at a time.  To keep that linear, we look for each in a short window, and widen the window if the segment
-- fills it.  We cut windows from bytes, since substr() of text would count the characters from the start.

CREATE FUNCTION idemkey.first_comment(source text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    piece text;
    depth integer := 0;
    size integer := 0;
BEGIN
    -- Each piece ends at the nearest mark.  \x3f is a question mark.
    FOR piece IN SELECT (regexp_matches(source, E'.*\x3f(\x3f:/[*]|[*]/)', 'g'))[1] LOOP
        size := size + length(piece);
        depth := depth + CASE WHEN piece LIKE '%*' THEN 1 ELSE -1 END;
        IF depth = 0 THEN
            RETURN left(source, size);
        END IF;
    END LOOP;
    RETURN source;
END
$$;
COMMENT ON FUNCTION idemkey.first_comment IS
    'internal: the comment that a text starts with, or all of the text if the comment does not end';

-- The kind is "unicode" for a string or a name after U&.  That prefix, like the E of an escape string, is in
-- the code before it.  Each pattern also matches a segment that the window cuts short.
CREATE FUNCTION idemkey.segments(statement text) RETURNS TABLE (kind text, segment text)
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    bytes bytea := convert_to(statement, getdatabaseencoding());
    -- A byte from 128 up to this may be inside a character.
    inner_byte integer := CASE getdatabaseencoding() WHEN 'UTF8' THEN 191 ELSE 255 END;
    done integer := 0;
    width integer := 128;
    stop integer;
    ahead text COLLATE "C"; -- the window
    before text COLLATE "C" := ''; -- the last two characters, if they are code
    tag text COLLATE "C";
BEGIN
    WHILE done < length(bytes) LOOP
        stop := least(done + width, length(bytes));
        WHILE stop > done AND stop < length(bytes) AND get_byte(bytes, stop) BETWEEN 128 AND inner_byte LOOP
            stop := stop - 1;
        END LOOP;
        ahead := convert_from(substr(bytes, done + 1, stop - done), getdatabaseencoding());

        kind := 'code';
        CASE left(ahead, 1)
        WHEN '''' THEN
            kind := CASE WHEN before ~ '(^|[\u0001-\u0023%-/:-@[-^`{-\u007f])[eE]$' THEN 'escape string' ELSE 'string' END;
        WHEN '"' THEN
            kind := 'quoted name';
        WHEN '-', '/' THEN
            kind := CASE left(ahead, 2) WHEN '--' THEN 'line comment' WHEN '/*' THEN 'comment' ELSE kind END;
        WHEN '$' THEN
            kind := CASE WHEN before ~ '[^\u0001-\u0023%-/:-@[-^`{-\u007f]$' THEN kind
                WHEN ahead ~ '^[$][0-9]' THEN 'parameter'
                WHEN ahead ~ '^[$][^\u0001-/:-@[-^`{-\u007f]*[$]' THEN 'dollar string' ELSE kind END;
        ELSE
        END CASE;

        IF kind = 'comment' THEN
            segment := idemkey.first_comment(ahead);
        ELSIF kind = 'dollar string' THEN
            tag := '$' || split_part(ahead, '$', 2) || '$';
            segment := left(ahead, length(tag || split_part(ahead, tag, 2) || tag));
        ELSE
            segment := substring(ahead FROM CASE kind
                WHEN 'code' THEN '^.{0,1}[^''"$/-]*'
                WHEN 'parameter' THEN '^.[0-9]+'
                WHEN 'line comment' THEN '^[^\n\r]*'
                WHEN 'quoted name' THEN E'^"(\x3f:[^"]|"")*"{0,1}'
                WHEN 'string' THEN E'^''(\x3f:[^'']|'''')*''{0,1}'
                WHEN 'escape string' THEN E'^''(\x3f:[^''\\\\]|''''|\\\\.)*[''\\\\]{0,1}' END);
        END IF;
        IF segment = ahead AND stop < length(bytes) THEN
            width := width * 8;
            CONTINUE;
        END IF;

        IF kind IN ('string', 'quoted name') AND before ~* '^u&$' THEN
            kind := 'unicode';
        END IF;
        RETURN NEXT;
        before := CASE kind WHEN 'code' THEN right(before || segment, 2) ELSE '' END;
        done := done + octet_length(segment);
        width := 128;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.segments IS
    'internal: all of a statement''s text, in order';
