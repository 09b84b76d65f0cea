-- The type of keys, and the functions that make them.

CREATE FUNCTION idemkey.refuse_key(key text) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF octet_length(key) > 255 THEN
        PERFORM idemkey.refuse_length('idempotency key', key);
    END IF;
    RAISE 'invalid idempotency key' USING ERRCODE = 'invalid_text_representation', DETAIL = CASE
        WHEN key = '' THEN 'A key cannot be empty.'
        WHEN key ~ '[^ -~]'
            THEN format('Character %s is not printable ASCII.', length(substring(key FROM '^[ -~]*')) + 1)
        ELSE 'A key cannot start or end with a space.' END;
END
$$;
COMMENT ON FUNCTION idemkey.refuse_key IS
    'internal: raise the error for text that is not a key';

IF to_regtype('idemkey.idemkey') IS NULL THEN
    CREATE DOMAIN idemkey.idemkey AS text COLLATE "C" CONSTRAINT is_key CHECK (
        CASE WHEN octet_length(VALUE) <= 255 AND VALUE ~ '^[!-~]+( +[!-~]+)*$' THEN true
            ELSE idemkey.refuse_key(VALUE) END);
END IF;
COMMENT ON DOMAIN idemkey.idemkey IS
    'idempotency key: 1 to 255 printable ASCII characters';

CREATE FUNCTION idemkey.fold_uuid(key idemkey.idemkey) RETURNS idemkey.idemkey
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF key IS NULL THEN
        PERFORM idemkey.refuse_null('key');
    ELSIF key ~* '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' THEN
        RETURN lower(key);
    END IF;
    RETURN key;
END
$$;
COMMENT ON FUNCTION idemkey.fold_uuid IS
    'internal: key_of(), for a key that is missing or may be a UUID in upper case';

-- A domain cannot change its input, so each function that takes a key calls this.
CREATE FUNCTION idemkey.key_of(key idemkey.idemkey) RETURNS idemkey.idemkey
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN key = lower(key) OR octet_length(key) <> 36 THEN key ELSE idemkey.fold_uuid(key) END;
COMMENT ON FUNCTION idemkey.key_of IS
    'internal: a key as it is stored, with a UUID in lower case';

-- The pattern is that of RFC 9651's parameters, as in key/header.c.
CREATE FUNCTION idemkey.from_header(header text) RETURNS idemkey.idemkey
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key text COLLATE "C" := btrim(header, E' \t');
    quoted text COLLATE "C";
    rest text COLLATE "C";
    fault text;
BEGIN
    IF starts_with(key, '"') THEN
        quoted := substring(key FROM '^"(([^"\\]|\\["\\])*)');
        rest := substr(key, length(quoted) + 2);
        key := regexp_replace(quoted, '\\(.)', '\1', 'g');
        fault := CASE
            WHEN rest = '"' THEN NULL
            WHEN rest = '' THEN 'The closing quote is missing.'
            WHEN rest !~ '^"' THEN 'A backslash can only escape a quote or a backslash.'
            WHEN rest !~ '^";' THEN 'There is text after the closing quote.'
            WHEN rest !~ ('^"(; *[a-z*][-a-z0-9_.*]*(=(@{0,1}-{0,1}[0-9]{1,15}|-{0,1}[0-9]{1,12}[.][0-9]{1,3}'
                '|"([] !#-[^-~]|\\["\\])*"|[A-Za-z*][-!#$%&''*+.^_`|~0-9A-Za-z:/]*'
                '|:[A-Za-z0-9+/=]*:|\u003f[01]'
                '|%"([ !#$&-~]|%[0-7][0-9a-f]|%(c[2-9a-f]|d[0-9a-f])%[89ab][0-9a-f]'
                '|%(e0%[ab]|ed%[89]|e[1-9abcef]%[89ab])[0-9a-f]%[89ab][0-9a-f]'
                '|%(f0%[9ab]|f4%8|f[1-3]%[89ab])[0-9a-f](%[89ab][0-9a-f]){2})*")){0,1})*$')
                THEN 'The parameters after the key are malformed.' END;
    END IF;
    IF fault IS NULL AND lower(key) IN ('null', 'undefined') THEN
        fault := format('"%s" is what a client sends when it has no key.', key);
    END IF;
    IF fault IS NOT NULL THEN
        RAISE 'invalid Idempotency-Key header' USING ERRCODE = 'invalid_text_representation', DETAIL = fault;
    END IF;
    RETURN idemkey.key_of(key);
END
$$;
COMMENT ON FUNCTION idemkey.from_header IS
    'the key in an Idempotency-Key header, bare or quoted';

-- A version 7 UUID has 12 bits for a fraction of its millisecond.  We take its variant and
-- its 62 random bits from a version 4 UUID.
CREATE FUNCTION idemkey.generate(prefix text DEFAULT '') RETURNS idemkey.idemkey
    LANGUAGE plpgsql VOLATILE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    micros bigint := extract(epoch FROM clock_timestamp()) * 1000000;
    head bigint := (micros / 1000 << 16) | x'7000'::integer | (micros % 1000 * 4096 / 1000);
BEGIN
    IF prefix IS NULL THEN
        PERFORM idemkey.refuse_null('prefix');
    END IF;
    RETURN prefix || encode(int8send(head) || substr(uuid_send(gen_random_uuid()), 9), 'hex')::uuid;
END
$$;
COMMENT ON FUNCTION idemkey.generate IS
    'a new time-ordered random key';

CREATE FUNCTION idemkey.derive(key idemkey.idemkey, step text) RETURNS idemkey.idemkey
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    key := idemkey.key_of(key);
    IF step IS NULL THEN
        PERFORM idemkey.refuse_null('step');
    END IF;
    RETURN left(key, 222) || ':'
        || encode(substr(sha256(idemkey.encode_text(key) || idemkey.encode_text(step)), 1, 16), 'hex');
END
$$;
COMMENT ON FUNCTION idemkey.derive IS
    'a stable key for one step of a request';
