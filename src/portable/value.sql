-- Converting between JSON and the values of a statement, as write/executor does.

CREATE FUNCTION idemkey.base_type(type oid) RETURNS pg_type
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    base pg_type := (SELECT t FROM pg_type AS t WHERE oid = type);
BEGIN
    RETURN CASE WHEN base.typtype = 'd' THEN idemkey.base_type(base.typbasetype) ELSE base END;
END
$$;
COMMENT ON FUNCTION idemkey.base_type IS
    'internal: a type, or the type under a domain';

-- The types that a user creates have OIDs from 16384 on.
CREATE FUNCTION idemkey.is_fitted(value jsonb, type oid) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN jsonb_typeof(value) = 'number' THEN scale(value::numeric) = 0 OR min_scale(value::numeric) > 0
        ELSE jsonb_typeof(value) NOT IN ('array', 'object') OR type < 16384 END;
COMMENT ON FUNCTION idemkey.is_fitted IS
    'internal: true if fit_value() would return a value as it is';

-- jsonb_populate_record() would refuse 1.0 for an integer, and ignore a misspelt field.
CREATE FUNCTION idemkey.fit_value(value jsonb, type oid) RETURNS jsonb
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    base pg_type := idemkey.base_type(type);
    field record;
BEGIN
    IF jsonb_typeof(value) = 'number' AND base.oid::regtype IN ('int2', 'int4', 'int8') THEN
        RETURN to_jsonb(trim_scale(value::numeric));
    ELSIF jsonb_typeof(value) = 'object' AND base.typtype = 'c' THEN
        FOR field IN
            SELECT name, member, atttypid FROM jsonb_each(value) AS members (name, member)
            LEFT JOIN pg_attribute ON attrelid = base.typrelid AND attname::text = name AND attnum > 0
        LOOP
            IF field.atttypid IS NULL THEN
                RAISE 'column "%" not found in data type %', field.name, base.typname
                    USING ERRCODE = 'undefined_column';
            END IF;
            PERFORM idemkey.fit_value(field.member, field.atttypid);
        END LOOP;
    ELSIF jsonb_typeof(value) = 'array' AND (idemkey.base_type(base.typelem)).typtype = 'c' THEN
        PERFORM idemkey.fit_value(element, CASE jsonb_typeof(element) WHEN 'object' THEN base.typelem ELSE type END)
        FROM jsonb_array_elements(value) AS element;
    END IF;
    RETURN value;
END
$$;
COMMENT ON FUNCTION idemkey.fit_value IS
    'internal: check a JSON value against a type, and make it one that the type accepts';

CREATE FUNCTION idemkey.input_text(value jsonb, type oid) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1
AS $$
DECLARE
    base pg_type := idemkey.base_type(type);
    input text;
BEGIN
    value := nullif(idemkey.fit_value(value, type), 'null');
    IF base.oid::regtype IN ('json', 'jsonb') THEN
        RETURN value::text;
    ELSIF base.typcategory NOT IN ('A', 'C') OR jsonb_typeof(value) = 'string' THEN
        RETURN value #>> '{}';
    END IF;
    EXECUTE format('SELECT value::text FROM jsonb_to_record($1) AS r (value %s)', format_type(base.oid, -1))
        INTO input USING jsonb_build_object('value', value);
    RETURN input;
END
$$;
COMMENT ON FUNCTION idemkey.input_text IS
    'internal: a JSON value as the text that a type reads';

-- "plain" is the value as text.  The commonest types read that as it is, except that an integer cannot read 1.0.
CREATE FUNCTION idemkey.input_of(value jsonb, plain text, type regtype) RETURNS text
    LANGUAGE sql STABLE
AS $$
    SELECT CASE WHEN type = ANY ('{text, varchar, numeric, float8, boolean, uuid, date, timestamp, timestamptz}'::regtype[])
        OR type = ANY ('{int2, int4, int8}'::regtype[]) AND plain COLLATE "C" NOT LIKE '%.%'
        THEN plain ELSE idemkey.input_text(value, type) END
$$;
COMMENT ON FUNCTION idemkey.input_of IS
    'internal: input_text(), without its look at the catalog where that is needless';

-- This must run as the caller, since to_jsonb() calls any cast to json that a type has.
CREATE FUNCTION idemkey.render(fields record, may_repeat_names boolean) RETURNS jsonb
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO'
    SET IntervalStyle = 'iso_8601' SET extra_float_digits = 1 SET bytea_output = 'hex'
AS $$
DECLARE
    rendered jsonb := to_jsonb(fields);
    repeated text;
BEGIN
    IF may_repeat_names THEN
        PERFORM FROM json_object_keys(to_json(fields)) OFFSET jsonb_array_length(jsonb_path_query_array(rendered, 'strict $.*'));
        IF FOUND THEN
            SELECT key INTO repeated FROM json_each(to_json(fields)) GROUP BY key HAVING count(DISTINCT value::jsonb) > 1;
        END IF;
        IF repeated IS NOT NULL THEN
            RAISE 'result has several columns named "%", with different values', repeated
                USING ERRCODE = 'duplicate_column', HINT = 'Give each a name of its own with AS.';
        END IF;
    END IF;
    RETURN rendered;
END
$$;
COMMENT ON FUNCTION idemkey.render IS
    'internal: a row as jsonb that does not depend on the session''s settings';
