-- What operators can see of the ledger.

SET LOCAL search_path = pg_catalog, pg_temp;

--@ extension
CREATE FUNCTION idemkey.state_name(state "char", deadline timestamptz DEFAULT 'infinity')
RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_state_name';
COMMENT ON FUNCTION idemkey.state_name IS
    'internal: the name of a stored state, which is unknown once a lease has lapsed';

CREATE FUNCTION idemkey.unpack(bytea) RETURNS jsonb
    LANGUAGE c STABLE STRICT
    AS 'MODULE_PATHNAME', 'idemkey_unpack';
COMMENT ON FUNCTION idemkey.unpack IS
    'internal: a stored result as jsonb';

CREATE FUNCTION idemkey.pack(jsonb) RETURNS bytea
    LANGUAGE c STABLE
    AS 'MODULE_PATHNAME', 'idemkey_pack';
COMMENT ON FUNCTION idemkey.pack IS
    'internal: a result as it is stored';
--@ end

-- These views name the collation of "scope", since distribute() changes that of the column.
-- A longer policy reaches a tombstone's row only when purge is about to delete it.
CREATE VIEW idemkey.records AS
    SELECT l.scope COLLATE "C" AS scope, l.key, nullif(operation, '') AS operation, role,
        idemkey.state_name(state, coalesce(deadline, 'infinity')) AS state,
        idemkey.unpack(result) AS result, attempt, created_at,
        greatest(expires_at, CASE WHEN state IN ('t', 'x')
            THEN (created_at AT TIME ZONE 'UTC' + idemkey.closed_for(operation)) AT TIME ZONE 'UTC' END) AS expires_at
    FROM idemkey.ledger AS l
    LEFT JOIN idemkey.progress AS p
        ON p.scope = l.scope AND p.key OPERATOR(@extschema@.=) l.key;
COMMENT ON VIEW idemkey.records IS
    'the record of every key, of every role';

-- An effect whose lease or retry_after ends far ahead would otherwise be hidden until then.
-- We read the clock in a subquery, since an index scan cannot use a volatile function.
CREATE VIEW idemkey.needs_attention AS
    SELECT l.scope COLLATE "C" AS scope, l.key, l.operation, idemkey.state_name(state, deadline) AS state, attempt,
        coalesce(
            (SELECT owner FROM idemkey.policies AS s WHERE s.operation IN (l.operation, '*')
             ORDER BY s.operation = '*' LIMIT 1),
            role) AS owner,
        clock_timestamp() - CASE state WHEN 'q' THEN deadline ELSE created_at END AS age,
        coalesce(context,
            (SELECT request FROM idemkey.outbox AS o
             WHERE o.scope = l.scope AND o.key OPERATOR(@extschema@.=) l.key)) AS context,
        last_error, downstream_key, failures < attempt AND NOT resolved AS in_doubt
    FROM idemkey.progress AS p
    JOIN idemkey.ledger AS l ON l.scope = p.scope AND l.key OPERATOR(@extschema@.=) p.key
    WHERE deadline < 'infinity' AND (deadline <= (SELECT clock_timestamp())
        OR deadline > (SELECT clock_timestamp() + '24 hours')
            AND (state = 'p' OR state = 'r' AND deadline > (SELECT clock_timestamp() + '30 days')));
COMMENT ON VIEW idemkey.needs_attention IS
    'the effects that are unknown, dead, overdue for an attempt, or put off for too long';

--@ extension
CREATE FUNCTION idemkey.list_stats()
RETURNS TABLE (
    operation text,
    first_runs bigint,
    replays bigint,
    mismatches bigint,
    waits bigint,
    unkeyed_writes bigint
)
    LANGUAGE c VOLATILE ROWS 20
    AS 'MODULE_PATHNAME', 'idemkey_list_stats';
COMMENT ON FUNCTION idemkey.list_stats IS
    'internal: the rows of the view stats';

CREATE VIEW idemkey.stats AS SELECT * FROM idemkey.list_stats();
COMMENT ON VIEW idemkey.stats IS
    'what became of calls since the server started, by operation; needs preload';

CREATE FUNCTION idemkey.reset_stats() RETURNS void
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_reset_stats';
COMMENT ON FUNCTION idemkey.reset_stats IS
    'clear this database''s rows of the view stats';
--@ end

-- Group the records of one request into runs, in which each follows the last "within".
-- The first 17 bytes of a fingerprint are its version and its digest.
CREATE FUNCTION idemkey.suspected_duplicates("within" interval)
RETURNS TABLE (
    scope text,
    operation text,
    keys @extschema@.idemkey[],
    first_at timestamptz,
    last_at timestamptz
)
    LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_column
BEGIN
--@ portable
    PERFORM idemkey.check_operator('suspected_duplicates');
--@ end
    PERFORM idemkey.check_setting('within', $1::text, coalesce($1 >= '0', false),
        'It must not be negative.');

    RETURN QUERY WITH applied AS (
        SELECT scope, operation, substr(fingerprint, 1, 17) AS digest, key, created_at
        FROM idemkey.ledger WHERE idemkey.state_name(state) NOT IN ('cancelled', 'failed')
    ), spaced AS (
        SELECT *, created_at - lag(created_at) OVER request > $1 AS starts_run
        FROM applied
        WINDOW request AS (PARTITION BY scope, operation, digest ORDER BY created_at)
    ), numbered AS (
        SELECT *, count(*) FILTER (WHERE starts_run) OVER request AS run
        FROM spaced
        WINDOW request AS (PARTITION BY scope, operation, digest ORDER BY created_at)
    )
    SELECT scope, operation, array_agg(key ORDER BY created_at, key),
        min(created_at), max(created_at)
    FROM numbered
    GROUP BY scope, operation, digest, run HAVING count(*) > 1
    ORDER BY min(created_at);
END
$$;
COMMENT ON FUNCTION idemkey.suspected_duplicates IS
    'one request under several keys, as from a client that makes a key for each retry';
