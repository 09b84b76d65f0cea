-- One row for a monitoring system.  It holds no key, scope, request or result.

SET LOCAL search_path = pg_catalog, pg_temp;

-- The counts of records come from a sample of about 8 MB of the ledger.
CREATE VIEW idemkey.health AS
    WITH sample AS (
        SELECT least(100, 100 * 8e6 / greatest(pg_relation_size('idemkey.ledger'), 1)) AS percent
    )
    SELECT pg_total_relation_size('idemkey.ledger') AS ledger_bytes,
        (sampled * 100 / percent)::bigint AS records,
        (overdue * 100 / percent)::bigint AS overdue_for_purge,
        nullif(idemkey.restore_sign(), '') AS purge_paused,
        (SELECT count(*) FROM idemkey.progress WHERE deadline < 'infinity') AS unsettled,
        needs_attention, oldest_attention,
        coalesce((SELECT name FROM idemkey.namespace ORDER BY set_at DESC LIMIT 1), '') AS namespace
    FROM sample,
        (SELECT count(*) AS sampled,
            count(*) FILTER (WHERE expires_at < now() - interval '1 hour') AS overdue
         FROM idemkey.ledger TABLESAMPLE SYSTEM ((SELECT percent FROM sample))) AS ledger,
        (SELECT count(*) AS needs_attention, max(age) AS oldest_attention
         FROM idemkey.needs_attention) AS effects;
COMMENT ON VIEW idemkey.health IS
    'the size of the ledger, whether purge keeps up, and how many effects need attention';
