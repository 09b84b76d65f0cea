-- Give a value, until the transaction ends, to each custom setting that a policy reads by
-- itself or through a function.  The value is also the first key of any made-up table.
SELECT set_config(name[1], CASE WHEN bool_or(source ~* 'uuid') THEN '00000000-0000-4000-8000-000000000001' ELSE '1' END, true)
FROM (
    SELECT concat(pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)) FROM pg_policy
    UNION ALL
    SELECT pg_get_functiondef(refobjid) FROM pg_depend
    WHERE (classid, refclassid) = ('pg_policy'::regclass, 'pg_proc'::regclass)
        AND refobjid IN (SELECT oid FROM pg_proc WHERE prokind = 'f')
) AS s (source), regexp_matches(source, 'current_setting\s*\(\s*''([a-z_]\w*(?:\.[a-z_]\w*)+)''', 'gi') AS name
WHERE coalesce(current_setting(name[1], true), '') = '' AND name[1] !~ '^(plpgsql|idemkey)'
GROUP BY name
