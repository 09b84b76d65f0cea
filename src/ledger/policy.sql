-- Policies.  A null setting is inherited from the operation '*', and then from
-- the built-in default.  An empty string or array says "none".

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE TABLE idemkey.policy (
    operation text COLLATE "C" PRIMARY KEY,
    retention interval,
    tombstone interval,
    key_prefixes text[],
    require_scope boolean,
    shared_with text,
    on_busy text,
    lease interval,
    max_attempts integer,
    on_lapse text,
    owner text,
    frozen boolean,
    retry_for interval
) USING heap;
COMMENT ON TABLE idemkey.policy IS
    'internal: the settings that set_policy() was given';
SELECT pg_extension_config_dump('idemkey.policy', '');

CREATE TABLE idemkey.revoked_prefixes (
    prefix text COLLATE "C" PRIMARY KEY
) USING heap;
COMMENT ON TABLE idemkey.revoked_prefixes IS
    'the families of keys that are refused';
SELECT pg_extension_config_dump('idemkey.revoked_prefixes', '');

--@ extension
CREATE FUNCTION idemkey.policy_changed() RETURNS trigger
    LANGUAGE c
    AS 'MODULE_PATHNAME', 'idemkey_policy_changed';
COMMENT ON FUNCTION idemkey.policy_changed IS
    'internal: tell every session to read the policies again';

-- These must be row triggers and ENABLE ALWAYS, or logical replication would skip them.
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON idemkey.policy
    FOR EACH ROW EXECUTE FUNCTION idemkey.policy_changed();
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON idemkey.revoked_prefixes
    FOR EACH ROW EXECUTE FUNCTION idemkey.policy_changed();
COMMENT ON TRIGGER changed ON idemkey.policy IS
    'internal: keeps the copy in each session current';
COMMENT ON TRIGGER changed ON idemkey.revoked_prefixes IS
    'internal: keeps the copy in each session current';
ALTER TABLE idemkey.policy ENABLE ALWAYS TRIGGER changed;
ALTER TABLE idemkey.revoked_prefixes ENABLE ALWAYS TRIGGER changed;
--@ end

-- The built-in defaults come from src/ledger/defaults.h.
CREATE VIEW idemkey.policies AS
    SELECT listed.operation,
        coalesce(own.retention, base.retention, @DEFAULT_RETENTION@) AS retention,
        coalesce(own.tombstone, base.tombstone, @DEFAULT_TOMBSTONE@) AS tombstone,
        nullif(coalesce(own.key_prefixes, base.key_prefixes), '{}') AS key_prefixes,
        coalesce(own.require_scope, base.require_scope, false) AS require_scope,
        nullif(coalesce(own.shared_with, base.shared_with), '') AS shared_with,
        coalesce(own.on_busy, base.on_busy, 'wait') AS on_busy,
        coalesce(own.lease, base.lease, @DEFAULT_LEASE@) AS lease,
        coalesce(own.max_attempts, base.max_attempts, @DEFAULT_MAX_ATTEMPTS@) AS max_attempts,
        coalesce(own.on_lapse, base.on_lapse, 'reconcile') AS on_lapse,
        nullif(coalesce(own.owner, base.owner), '') AS owner,
        coalesce(own.frozen, base.frozen, false) AS frozen,
        coalesce(own.retry_for, base.retry_for, @DEFAULT_RETRY_FOR@) AS retry_for
    FROM (SELECT operation FROM idemkey.policy UNION SELECT '*') AS listed
    LEFT JOIN idemkey.policy AS own ON own.operation = listed.operation
    LEFT JOIN idemkey.policy AS base ON base.operation = '*';
COMMENT ON VIEW idemkey.policies IS
    'the settings in force for each operation that has any, and for all others as *';

--@ extension
CREATE FUNCTION idemkey.operation_name(operation text) RETURNS text
    LANGUAGE c IMMUTABLE PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_operation_name';
COMMENT ON FUNCTION idemkey.operation_name IS
    'internal: the name of an operation, without needless quotes';
--@ end

-- This is policy_closed_for() of policy.c.  It is a definer's function for the view "records".
CREATE FUNCTION idemkey.closed_for(operation text) RETURNS interval
    LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    RETURN (
        SELECT max(retention + tombstone) FROM idemkey.policies AS p
        WHERE $1 = '' OR p.operation = coalesce(
            (SELECT own.operation FROM idemkey.policy AS own
             WHERE own.operation = idemkey.operation_name(coalesce(nullif($1, ''), '*'))), '*'));
END
$$;
COMMENT ON FUNCTION idemkey.closed_for IS
    'internal: how long a used key stays closed; for no operation, the longest such time';

CREATE FUNCTION idemkey.lock_policy(operation text) RETURNS boolean
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    LOCK TABLE idemkey.policy IN SHARE ROW EXCLUSIVE MODE;
    SELECT p.frozen FROM idemkey.policies AS p
    WHERE p.operation IN ($1, '*') ORDER BY p.operation = '*' LIMIT 1;
$$;
COMMENT ON FUNCTION idemkey.lock_policy IS
    'internal: keep others from changing policies, and say if this one is frozen';

CREATE FUNCTION idemkey.check_unfrozen(operation text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
--@ portable
    PERFORM idemkey.follow_renames(operation);
--@ end
    IF idemkey.lock_policy(operation) THEN
        RAISE 'policy of % is frozen', operation USING ERRCODE = 'IK004',
            HINT = 'Call idemkey.reopen_policy() with a reason first.';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_unfrozen IS
    'internal: refuse to change a frozen policy';

CREATE FUNCTION idemkey.check_setting(name text, value text, valid boolean, rule text)
RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT valid THEN
        RAISE 'invalid value for %: %', name, coalesce('"' || value || '"', 'null')
            USING ERRCODE = 'invalid_parameter_value', DETAIL = rule;
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_setting IS
    'internal: refuse a value that is not valid';

CREATE FUNCTION idemkey.check_prefix(name text, prefix text) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idemkey.check_setting(name, prefix,
        coalesce(prefix COLLATE "C" ~ '^[!-~][ -~]{0,254}$', false),
        'A prefix is 1 to 255 printable ASCII characters, and does not start with a space.')
$$;
COMMENT ON FUNCTION idemkey.check_prefix IS
    'internal: refuse a prefix that all keys have, or that none can';

CREATE FUNCTION idemkey.check_role(role text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname::text = role) THEN
        RAISE 'role "%" does not exist', role USING ERRCODE = 'undefined_object';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_role IS
    'internal: refuse the name of a role that does not exist';

CREATE FUNCTION idemkey.check_policy(p idemkey.policy) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    plain text := lower(translate(p.operation, '"', '') COLLATE "C");
    meant text;
    names_table boolean;
BEGIN
    PERFORM idemkey.check_setting(name, span::text, span BETWEEN '0' AND '10000 years',
        'It must be from zero to 10000 years.')
    FROM (VALUES ('retention', p.retention), ('tombstone', p.tombstone), ('retry_for', p.retry_for))
        AS spans (name, span);
    PERFORM idemkey.check_setting('lease', p.lease::text,
            p.lease > '0' AND p.lease <= '10000 years',
            'It must be more than zero, and at most 10000 years.'),
        idemkey.check_setting('max_attempts', p.max_attempts::text, p.max_attempts > 0,
            'It must be at least 1.'),
        idemkey.check_setting('on_busy', p.on_busy, p.on_busy IN ('wait', 'error'),
            'It must be "wait" or "error".'),
        idemkey.check_setting('on_lapse', p.on_lapse, p.on_lapse IN ('reconcile', 'retry'),
            'It must be "reconcile" or "retry".');
    PERFORM idemkey.check_prefix('key_prefixes', prefix) FROM unnest(p.key_prefixes) AS prefix;
    PERFORM idemkey.check_role(p.shared_with) WHERE p.shared_with <> '';

    -- Find tables that the operation may have been meant to name, in any schema or case.
    SELECT string_agg(quote_literal(qualified), ' or ' ORDER BY qualified),
        bool_or(qualified = p.operation)
    INTO meant, names_table
    FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace,
        idemkey.operation_name(format('%I.%I', nspname, relname)) AS qualified
    WHERE relkind IN ('r', 'p', 'v') AND relpersistence = 'p'
        AND nspname NOT IN ('pg_catalog', 'information_schema', 'idemkey')
        AND (lower(relname) IN (plain, substring(plain FROM '[.](.*)')) OR qualified = p.operation);
    IF NOT names_table THEN
        RAISE WARNING 'policy of % does not apply to inserts into the table of that name', p.operation
            USING HINT = format('An insert''s operation is its table''s qualified name: %s.', meant);
    ELSIF meant IS NULL AND EXISTS (
        SELECT FROM pg_namespace WHERE starts_with(plain, lower(nspname) || '.')
    ) THEN
        RAISE WARNING 'policy of % names a table that does not exist', p.operation
            USING HINT = 'If the name is misspelled, call idemkey.reset_policy() for it.';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_policy IS
    'internal: refuse settings that make no sense, and warn of a misnamed table';

CREATE FUNCTION idemkey.set_policy(
    operation text,
    retention interval DEFAULT NULL,
    tombstone interval DEFAULT NULL,
    key_prefixes text[] DEFAULT NULL,
    require_scope boolean DEFAULT NULL,
    shared_with text DEFAULT NULL,
    on_busy text DEFAULT NULL,
    lease interval DEFAULT NULL,
    max_attempts integer DEFAULT NULL,
    on_lapse text DEFAULT NULL,
    owner text DEFAULT NULL,
    frozen boolean DEFAULT NULL,
    retry_for interval DEFAULT NULL
) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_column
DECLARE
    given idemkey.policy := (idemkey.operation_name(operation), retention, tombstone,
        key_prefixes, require_scope, shared_with, on_busy, lease, max_attempts, on_lapse,
        owner, frozen, retry_for);
BEGIN
--@ portable
    PERFORM idemkey.check_operator('set_policy');
--@ end
    PERFORM idemkey.check_unfrozen(given.operation);
    PERFORM idemkey.check_policy(given);

    -- Insert an empty row and update it, since merge_setting() would not shorten a length.
    INSERT INTO idemkey.policy (operation) VALUES (given.operation) ON CONFLICT DO NOTHING;
    UPDATE idemkey.policy AS p SET
        retention = coalesce(given.retention, p.retention),
        tombstone = coalesce(given.tombstone, p.tombstone),
        key_prefixes = coalesce(given.key_prefixes, p.key_prefixes),
        require_scope = coalesce(given.require_scope, p.require_scope),
        shared_with = coalesce(given.shared_with, p.shared_with),
        on_busy = coalesce(given.on_busy, p.on_busy),
        lease = coalesce(given.lease, p.lease),
        max_attempts = coalesce(given.max_attempts, p.max_attempts),
        on_lapse = coalesce(given.on_lapse, p.on_lapse),
        owner = coalesce(given.owner, p.owner),
        frozen = coalesce(given.frozen, p.frozen),
        retry_for = coalesce(given.retry_for, p.retry_for)
    WHERE p.operation = given.operation;

    -- A frozen policy inherits nothing, or a change to '*' would still move it.
    UPDATE idemkey.policy AS p SET
        retention = f.retention, tombstone = f.tombstone,
        key_prefixes = coalesce(f.key_prefixes, '{}'), require_scope = f.require_scope,
        shared_with = coalesce(f.shared_with, ''), on_busy = f.on_busy, lease = f.lease,
        max_attempts = f.max_attempts, on_lapse = f.on_lapse, owner = coalesce(f.owner, ''),
        retry_for = f.retry_for
    FROM idemkey.policies AS f
    WHERE given.frozen AND p.operation = given.operation AND f.operation = p.operation;
END
$$;
COMMENT ON FUNCTION idemkey.set_policy IS
    'change the named settings of an operation, or with * the defaults';

CREATE FUNCTION idemkey.reset_policy(operation text) RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
--@ portable
    SELECT idemkey.check_operator('reset_policy');
--@ end
    SELECT idemkey.check_unfrozen(idemkey.operation_name($1));
    DELETE FROM idemkey.policy WHERE operation = idemkey.operation_name($1);
$$;
COMMENT ON FUNCTION idemkey.reset_policy IS
    'return an operation to the defaults';

CREATE FUNCTION idemkey.record_override(action text, operation text, note text)
RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
--@ extension
    INSERT INTO idemkey.audit (recorded_at, login, role, action, operation, note)
    VALUES (clock_timestamp(), session_user, idemkey.session_role(), $1, $2, $3)
--@ portable
    -- Citus needs a scope to place a row by.
    INSERT INTO idemkey.audit (recorded_at, login, role, action, operation, note, scope)
    VALUES (clock_timestamp(), session_user, idemkey.session_role(), $1, $2, $3, CASE WHEN idemkey.is_distributed() THEN '' END)
--@ end
$$;
COMMENT ON FUNCTION idemkey.record_override IS
    'internal: add a row to idemkey.audit';

CREATE FUNCTION idemkey.reopen_policy(operation text, reason text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    reopened text := idemkey.operation_name(operation);
BEGIN
--@ portable
    PERFORM idemkey.check_operator('reopen_policy');
    PERFORM idemkey.follow_renames(reopened);
--@ end
    PERFORM idemkey.check_setting('reason', reason, coalesce(reason ~ '\S', false),
        'It is kept in idemkey.audit, and must not be blank.');
    IF NOT idemkey.lock_policy(reopened) THEN
        RAISE 'policy of % is not frozen', reopened
            USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;

    INSERT INTO idemkey.policy (operation, frozen) VALUES (reopened, false)
    ON CONFLICT ON CONSTRAINT policy_pkey DO UPDATE SET frozen = false;
    PERFORM idemkey.record_override('reopen_policy', reopened, reason);
END
$$;
COMMENT ON FUNCTION idemkey.reopen_policy IS
    'allow changes to a frozen policy again, recording who did so and why';

CREATE FUNCTION idemkey.revoke_prefix(prefix text) RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
--@ portable
    SELECT idemkey.check_operator('revoke_prefix');
--@ end
    SELECT idemkey.check_prefix('prefix', $1);
    INSERT INTO idemkey.revoked_prefixes VALUES ($1) ON CONFLICT DO NOTHING;
    SELECT idemkey.record_override('revoke_prefix', NULL, $1);
$$;
COMMENT ON FUNCTION idemkey.revoke_prefix IS
    'refuse every key that starts with a prefix';
