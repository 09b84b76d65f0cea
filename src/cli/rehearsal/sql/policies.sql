-- For each policy of the tables whose OIDs are in $1, and each role that it may be for, a
-- query with the policy's condition.  The role, the settings and the results of functions
-- are put in as constants, so that fill() makes a row which the policy shows to that role.
WITH RECURSIVE condition (relid, role, test, rounds) AS (
    SELECT polrelid, rolname, regexp_replace(pg_get_expr(polqual, polrelid),
        '\m(CURRENT_USER|CURRENT_ROLE|SESSION_USER)\M', quote_literal(replace(rolname, '\', '')), 'g'), 0
    FROM pg_policy, LATERAL (
        SELECT rolname FROM pg_roles AS r
        WHERE r.oid >= 16384 AND (polroles = '{0}' OR r.oid = ANY (polroles))
            AND EXISTS (SELECT FROM pg_class AS c, aclexplode(relacl) WHERE c.oid = polrelid AND grantee IN (0, r.oid))
        ORDER BY r.oid LIMIT 3) AS r
    WHERE polrelid = ANY ($1::oid[]) AND polqual IS NOT NULL
    UNION ALL
    SELECT relid, role, replace(test, call, quote_nullable(pg_temp.evaluate('SELECT ' || call))), rounds + 1
    FROM condition, substring(test FROM 'current_setting\([^()]*\)|[\w.]+\(\)') AS call
    WHERE call IS NOT NULL AND rounds < 8
)
SELECT DISTINCT format('SELECT FROM %s WHERE %s', relid::regclass, regexp_replace(test, '\( SELECT (''[^'']*'') AS \w+\)', '\1', 'g'))
FROM condition WHERE test !~ 'current_setting\([^()]*\)|[\w.]+\(\)'
