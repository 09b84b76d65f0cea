-- Digests of requests.  key/fingerprint.c describes both versions.  The extension writes version 1.  We write
-- version 2, which SQL computes ten times as fast, and each edition replays a record of either.

CREATE FUNCTION idemkey.encode_text(value text) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN int4send(octet_length(convert_to(value, 'UTF8'))) || convert_to(value, 'UTF8');
COMMENT ON FUNCTION idemkey.encode_text IS
    'internal: a string as its length and its UTF-8';

-- numeric_send() gives the count of digits, the weight, the sign, the scale, and the digits.
CREATE FUNCTION idemkey.encode_node(value jsonb) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN CASE jsonb_typeof(value)
        WHEN 'string' THEN 's'::bytea || idemkey.encode_text(value #>> '{}')
        WHEN 'number' THEN CASE WHEN value::numeric < 0 THEN '-'::bytea ELSE '+' END
            || substr(numeric_send(value::numeric), 3, 2) || substr(numeric_send(value::numeric), 1, 2)
            || substr(numeric_send(value::numeric), 9)
        WHEN 'array' THEN '['::bytea || int4send(jsonb_array_length(value))
        WHEN 'object' THEN '{'::bytea || int4send(jsonb_array_length(jsonb_path_query_array(value, 'strict $.*.type()')))
        WHEN 'null' THEN 'z'
        ELSE CASE WHEN value::boolean THEN 't'::bytea ELSE 'f' END END;
COMMENT ON FUNCTION idemkey.encode_node IS
    'internal: the bytes of a scalar in version 1, or those that begin an array or an object';

-- Recursion would hold a copy of the value for each level.  So we keep a stack of the nodes that are still
-- to be encoded, each with its member's name.  A node's children overwrite it, the first on top.
CREATE FUNCTION idemkey.encode_json(value jsonb) RETURNS bytea
    LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    nodes jsonb[] := ARRAY[value];
    names bytea[] := '{""}';
    top integer := 1;
    child record;
    parts bytea[] := '{}';
BEGIN
    WHILE top > 0 LOOP
        value := nodes[top];
        nodes[top] := NULL;
        parts := parts || (names[top] || idemkey.encode_node(value));
        top := top - 1;
        IF jsonb_typeof(value) = 'array' THEN
            FOR i IN REVERSE jsonb_array_length(value) - 1 .. 0 LOOP
                top := top + 1;
                nodes[top] := value -> i;
                names[top] := '';
            END LOOP;
        ELSIF jsonb_typeof(value) = 'object' THEN
            FOR child IN SELECT idemkey.encode_text(m.key) AS name, m.value FROM jsonb_each(value) AS m ORDER BY 1 DESC LOOP
                top := top + 1;
                nodes[top] := child.value;
                names[top] := child.name;
            END LOOP;
        END IF;
    END LOOP;
    RETURN (SELECT string_agg(part, '') FROM unnest(parts) AS part);
END
$$;
COMMENT ON FUNCTION idemkey.encode_json IS
    'internal: the bytes that version 1 digests';

CREATE FUNCTION idemkey.digest_1(kind bytea, value jsonb) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
    RETURN '\x01'::bytea || substr(sha256(kind || idemkey.encode_json(value)), 1, 16);
COMMENT ON FUNCTION idemkey.digest_1 IS
    'internal: version 1 of the fingerprint of a request (r) or of a statement (s)';

CREATE FUNCTION idemkey.digest_2(kind bytea, spelled text) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN '\x02'::bytea || substr(sha256(kind || convert_to(spelled, 'UTF8')), 1, 16);
COMMENT ON FUNCTION idemkey.digest_2 IS
    'internal: version 2 of a fingerprint, from text whose fractions do not end in zeros';

CREATE FUNCTION idemkey.is_utf8_database() RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN getdatabaseencoding() = 'UTF8';
END
$$;
COMMENT ON FUNCTION idemkey.is_utf8_database IS
    'internal: whether the database''s encoding, which never changes, is UTF-8';

CREATE FUNCTION idemkey.is_ascii(value text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN idemkey.is_utf8_database() THEN length(value) = octet_length(value)
        ELSE value COLLATE "C" !~ '[^\u0001-\u007f]' END;
COMMENT ON FUNCTION idemkey.is_ascii IS
    'internal: whether text is all ASCII';

-- The order of an object's members depends on the database's encoding, unless their names are ASCII.
-- Version 1 does not, and so serves for any other request.
--
-- Removing zeros changes the value only if some were in a string.  We then start again with a pattern that
-- matches each string whole, and so keeps it, but is several times as slow.  \x3f is a question mark.
CREATE FUNCTION idemkey.normalize_and_digest(kind bytea, value jsonb, spelled text) RETURNS bytea
    LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    zeros constant text := '([.][0-9]*[1-9])0+([],}]|$)|[.]0+([],}]|$)';
    trimmed text;
BEGIN
    IF NOT idemkey.is_ascii(spelled) AND spelled COLLATE "C" ~ '[^\u0001-\u007f]([^"\\]|\\.)*": ' THEN
        RETURN idemkey.digest_1(kind, value);
    ELSIF spelled COLLATE "C" !~ zeros THEN
        RETURN idemkey.digest_2(kind, spelled);
    END IF;
    trimmed := regexp_replace(spelled COLLATE "C", zeros, '\1\2\3', 'g');
    IF trimmed::jsonb <> value THEN
        trimmed := regexp_replace(spelled COLLATE "C", E'("(\x3f:[^"\\\\]|\\\\.)*")|' || zeros, '\1\2\3\4', 'g');
    END IF;
    RETURN idemkey.digest_2(kind, trimmed);
END
$$;
COMMENT ON FUNCTION idemkey.normalize_and_digest IS
    'internal: digest(), for a value that may have a fraction, or a name that is not ASCII';

-- "spelled" is the value as text.  The caller keeps it in a variable, so that the planner can inline this.
CREATE FUNCTION idemkey.digest(kind bytea, value jsonb, spelled text) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN CASE WHEN idemkey.is_ascii(spelled) AND spelled COLLATE "C" NOT LIKE '%.%' THEN idemkey.digest_2(kind, spelled)
        ELSE idemkey.normalize_and_digest(kind, value, spelled) END;
COMMENT ON FUNCTION idemkey.digest IS
    'internal: the fingerprint to store for a request (r) or a statement (s)';

CREATE FUNCTION idemkey.fingerprint(request jsonb) RETURNS bytea
    LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN idemkey.digest_1('r', idemkey.within_limits(request, 'request'));
END
$$;
COMMENT ON FUNCTION idemkey.fingerprint IS
    'the digest by which requests are compared';
