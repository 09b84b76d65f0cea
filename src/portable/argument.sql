-- Checking arguments.  The errors are those of the extension.
--
-- Each check is an expression that the planner inlines.  It calls a function only for an unusual value.

CREATE FUNCTION idemkey.refuse_null(name text) RETURNS void
    LANGUAGE plpgsql PARALLEL SAFE SET search_path = pg_catalog, pg_temp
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

CREATE FUNCTION idemkey.refuse_length(name text, value text) RETURNS text
    LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE '% is too long', name USING ERRCODE = 'string_data_right_truncation',
        DETAIL = format('It has %s bytes, and the limit is 255.', octet_length(value));
END
$$;
COMMENT ON FUNCTION idemkey.refuse_length IS
    'internal: raise the error for a key, scope or operation that is too long';

CREATE FUNCTION idemkey.is_short(name text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN octet_length(name) <= 255;
COMMENT ON FUNCTION idemkey.is_short IS
    'internal: whether a scope or an operation is within the limit on its length';

CREATE FUNCTION idemkey.given_scope(scope text) RETURNS text
    LANGUAGE sql STABLE
    RETURN coalesce(scope, current_setting('idemkey.scope', true), '');
COMMENT ON FUNCTION idemkey.given_scope IS
    'internal: the scope of a call, from its argument or the setting';

CREATE FUNCTION idemkey.scope_of(scope text) RETURNS text
    LANGUAGE sql
    RETURN CASE WHEN idemkey.is_short(idemkey.given_scope(scope)) THEN idemkey.given_scope(scope)
        ELSE idemkey.refuse_length('scope', idemkey.given_scope(scope)) END;
COMMENT ON FUNCTION idemkey.scope_of IS
    'internal: as given_scope(), but refuse one that is too long';

-- The quotes come off each dot-separated part that has only lower-case letters, digits
-- and underscores, as in ledger/operation.c.
CREATE FUNCTION idemkey.unquote_operation(operation text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF operation IS NULL THEN
        PERFORM idemkey.refuse_null('operation');
    ELSIF operation = '' THEN
        RAISE 'operation must not be empty' USING ERRCODE = 'invalid_parameter_value';
    ELSIF NOT idemkey.is_short(operation) THEN
        PERFORM idemkey.refuse_length('operation', operation);
    END IF;
    RETURN (
        SELECT string_agg(regexp_replace(part[1], '^"([a-z0-9_]*)"$', '\1'), '' ORDER BY n)
        FROM regexp_matches(operation COLLATE "C", '(("[^"]*("|$)|[^".])+|[.])', 'g')
            WITH ORDINALITY AS parts (part, n));
END
$$;
COMMENT ON FUNCTION idemkey.unquote_operation IS
    'internal: operation_name(), for a name that has quotes or is not valid';

CREATE FUNCTION idemkey.is_plain_name(operation text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idemkey.is_short(operation) AND operation <> '' AND operation COLLATE "C" NOT LIKE '%"%';
COMMENT ON FUNCTION idemkey.is_plain_name IS
    'internal: whether the name of an operation is valid, and has no quotes';

CREATE FUNCTION idemkey.operation_name(operation text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN idemkey.is_plain_name(operation) THEN operation ELSE idemkey.unquote_operation(operation) END;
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

-- The empty path makes a copy that is not compressed.
CREATE FUNCTION idemkey.size_of(value jsonb) RETURNS integer
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN pg_column_size(value #> '{}');
COMMENT ON FUNCTION idemkey.size_of IS
    'internal: the size of a JSON value, in bytes';

CREATE FUNCTION idemkey.check_limits(value jsonb, what text) RETURNS jsonb
    LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF idemkey.size_of(value) > idemkey.max_size() THEN
        PERFORM idemkey.refuse_size(what);
    ELSIF value @@ 'strict $.**{200}.type() like_regex "array|object"' THEN
        RAISE '% is nested too deeply', what USING ERRCODE = 'program_limit_exceeded',
            DETAIL = 'The limit is 200 levels.';
    END IF;
    RETURN value;
END
$$;
COMMENT ON FUNCTION idemkey.check_limits IS
    'internal: within_limits(), for a value that may be past them';

-- Each level of nesting takes at least eight bytes, so a small value cannot be too deep.
CREATE FUNCTION idemkey.within_limits(value jsonb, what text) RETURNS jsonb
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN CASE WHEN idemkey.size_of(value) <= 1600 AND current_setting('idemkey.max_size', true) IS NULL THEN value
        ELSE idemkey.check_limits(value, what) END;
COMMENT ON FUNCTION idemkey.within_limits IS
    'internal: return JSON that is not too large or too deep, or raise an error';

CREATE FUNCTION idemkey.refuse_type(what text, wanted text, value jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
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
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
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
