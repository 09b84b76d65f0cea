-- Digests, with the same bytes as the extension's.  key/fingerprint.c describes the encoding.

CREATE FUNCTION idemkey.encode_text(value text) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN int4send(octet_length(convert_to(value, 'UTF8'))) || convert_to(value, 'UTF8');
COMMENT ON FUNCTION idemkey.encode_text IS
    'internal: a string as its length and its UTF-8';

-- numeric_send() gives the count of digits, the weight, the sign, the scale, and the digits.
-- In a UTF-8 database, jsonb already has an object's members in the right order.
CREATE FUNCTION idemkey.encode_json(value jsonb) RETURNS bytea
    LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    kind text := jsonb_typeof(value);
    sent bytea;
BEGIN
    IF kind = 'string' THEN
        RETURN 's'::bytea || idemkey.encode_text(value #>> '{}');
    ELSIF kind = 'number' THEN
        sent := numeric_send(value::numeric);
        RETURN CASE get_byte(sent, 4) WHEN 0 THEN '+'::bytea ELSE '-' END
            || substr(sent, 3, 2) || substr(sent, 1, 2) || substr(sent, 9);
    ELSIF kind = 'object' AND getdatabaseencoding() = 'UTF8' THEN
        RETURN (
            SELECT '{'::bytea || int4send(count(*)::integer)
                || coalesce(string_agg(idemkey.encode_text(name) || idemkey.encode_json(member), ''), '')
            FROM jsonb_each(value) AS members (name, member));
    ELSIF kind = 'object' THEN
        RETURN (
            SELECT '{'::bytea || int4send(count(*)::integer)
                || coalesce(string_agg(encoded || idemkey.encode_json(member), '' ORDER BY encoded), '')
            FROM jsonb_each(value) AS members (name, member), idemkey.encode_text(name) AS encoded);
    ELSIF kind = 'array' THEN
        RETURN '['::bytea || int4send(jsonb_array_length(value)) || coalesce(
            (SELECT string_agg(idemkey.encode_json(element), '') FROM jsonb_array_elements(value) AS element), '');
    END IF;
    RETURN CASE value WHEN 'null' THEN 'z'::bytea WHEN 'true' THEN 't' ELSE 'f' END;
END
$$;
COMMENT ON FUNCTION idemkey.encode_json IS
    'internal: the canonical bytes of a JSON value';

CREATE FUNCTION idemkey.digest(kind bytea, value jsonb) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN '\x01'::bytea || substr(sha256(kind || idemkey.encode_json(value)), 1, 16);
COMMENT ON FUNCTION idemkey.digest IS
    'internal: the fingerprint of a request (r) or of a statement (s)';

CREATE FUNCTION idemkey.fingerprint(request jsonb) RETURNS bytea
    LANGUAGE sql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
    RETURN idemkey.digest('r', idemkey.within_limits(request, 'request'));
COMMENT ON FUNCTION idemkey.fingerprint IS
    'the digest by which requests are compared';
