-- Checking arguments.  The errors are those of the extension.

CREATE FUNCTION idemkey.refuse_null(name text) RETURNS void
    LANGUAGE plpgsql PARALLEL SAFE
AS $$
BEGIN
    IF name = 'key' THEN
        RAISE 'idempotency key is missing' USING ERRCODE = 'null_value_not_allowed',
            HINT = 'Make the key once, before the first attempt, and send it with every retry.';
    END IF;
    RAISE '% must not be null', name USING ERRCODE = 'null_value_not_allowed';
END
$$;
COMMENT ON FUNCTION idemkey.refuse_null IS
    'internal: raise the error for a missing argument';

CREATE FUNCTION idemkey.refuse_length(name text, value text) RETURNS void
    LANGUAGE plpgsql PARALLEL SAFE
AS $$
BEGIN
    RAISE '% is too long', name USING ERRCODE = 'string_data_right_truncation',
        DETAIL = format('It has %s bytes, and the limit is 255.', octet_length(value));
END
$$;
COMMENT ON FUNCTION idemkey.refuse_length IS
    'internal: raise the error for a key, scope or operation that is too long';

CREATE FUNCTION idemkey.scope_of(scope text) RETURNS text
    LANGUAGE plpgsql STABLE
AS $$
BEGIN
    scope := coalesce(scope, current_setting('idemkey.scope', true), '');
    IF octet_length(scope) > 255 THEN
        PERFORM idemkey.refuse_length('scope', scope);
    END IF;
    RETURN scope;
END
$$;
COMMENT ON FUNCTION idemkey.scope_of IS
    'internal: the scope of a call, from its argument or the setting';

-- The quotes come off each dot-separated part that has only lower-case letters, digits
-- and underscores, as in ledger/operation.c.
CREATE FUNCTION idemkey.operation_name(operation text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
AS $$
BEGIN
    IF octet_length(operation) BETWEEN 1 AND 255 AND strpos(operation, '"') = 0 THEN
        RETURN operation;
    ELSIF operation IS NULL THEN
        PERFORM idemkey.refuse_null('operation');
    ELSIF operation = '' THEN
        RAISE 'operation must not be empty' USING ERRCODE = 'invalid_parameter_value';
    ELSIF octet_length(operation) > 255 THEN
        PERFORM idemkey.refuse_length('operation', operation);
    END IF;
    RETURN (
        SELECT string_agg(regexp_replace(part[1], '^"([a-z0-9_]*)"$', '\1'), '' ORDER BY n)
        FROM regexp_matches(operation COLLATE "C", '(("[^"]*("|$)|[^".])+|[.])', 'g')
            WITH ORDINALITY AS parts (part, n));
END
$$;
COMMENT ON FUNCTION idemkey.operation_name IS
    'internal: the name of an operation, without needless quotes';

-- Any role can set a setting that no library defines, so it may only lower the limit.
CREATE FUNCTION idemkey.max_size() RETURNS bigint
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN least(pg_size_bytes(nullif(current_setting('idemkey.max_size', true), '')), 16777216);
COMMENT ON FUNCTION idemkey.max_size IS
    'internal: the largest request or result, in bytes';

CREATE FUNCTION idemkey.refuse_size(what text) RETURNS void
    LANGUAGE plpgsql PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE '% is too large', what USING ERRCODE = 'program_limit_exceeded',
        DETAIL = format('The limit, idemkey.max_size, is %s bytes.', idemkey.max_size());
END
$$;
COMMENT ON FUNCTION idemkey.refuse_size IS
    'internal: raise the error for a value that is too large';

-- The empty path makes a copy that is not compressed.  Each level of nesting takes at
-- least eight bytes, so a small value needs no further look.
CREATE FUNCTION idemkey.within_limits(value jsonb, what text) RETURNS jsonb
    LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE
AS $$
BEGIN
    IF pg_column_size(value #> '{}') <= least(1600, idemkey.max_size()) THEN
        RETURN value;
    ELSIF pg_column_size(value #> '{}') > idemkey.max_size() THEN
        PERFORM idemkey.refuse_size(what);
    ELSIF EXISTS (
        SELECT FROM jsonb_path_query(value, 'strict $.**{200}') AS deepest
        WHERE jsonb_typeof(deepest) IN ('array', 'object')
    ) THEN
        RAISE '% is nested too deeply', what USING ERRCODE = 'program_limit_exceeded',
            DETAIL = 'The limit is 200 levels.';
    END IF;
    RETURN value;
END
$$;
COMMENT ON FUNCTION idemkey.within_limits IS
    'internal: return JSON that is not too large or too deep, or raise an error';

CREATE FUNCTION idemkey.refuse_type(what text, wanted text, value jsonb) RETURNS void
    LANGUAGE plpgsql
AS $$
BEGIN
    IF value IS NULL THEN
        PERFORM idemkey.refuse_null(what);
    ELSIF jsonb_typeof(value) = 'string' THEN
        RAISE '% must be a JSON %', what, wanted USING ERRCODE = 'invalid_parameter_value',
            DETAIL = 'It is a JSON string.', HINT = 'The client may have encoded it as JSON twice.';
    END IF;
    RAISE '% must be a JSON %', what, wanted USING ERRCODE = 'invalid_parameter_value',
        DETAIL = format('It is a JSON %s.', jsonb_typeof(value));
END
$$;
COMMENT ON FUNCTION idemkey.refuse_type IS
    'internal: raise the error for JSON of the wrong type';

CREATE FUNCTION idemkey.check_note(note text) RETURNS void
    LANGUAGE plpgsql
AS $$
BEGIN
    IF coalesce(note, '') !~ '[^ \t\n\r\f\v]' THEN
        RAISE 'note must not be blank' USING ERRCODE = 'invalid_parameter_value',
            DETAIL = 'It is kept in idemkey.audit, as the reason.';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_note IS
    'internal: refuse an operator''s action that gives no reason';
