-- Runs a query as a role.  Gives its row's values, or else its error.
CREATE FUNCTION run_as(who text, query text, verbose_error boolean DEFAULT false)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    answer text;
    detail text;
    hint text;
    context text;
BEGIN
    PERFORM set_config('role', 'regress_' || who, true);
    EXECUTE format($q$SELECT (SELECT string_agg(value, ' ') FROM json_each_text(to_json(r)))
        FROM (%s) AS r$q$, query) INTO answer;
    RESET ROLE;
    RETURN coalesce(answer, 'no row');
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT,
        context = PG_EXCEPTION_CONTEXT;
    RETURN SQLSTATE || ' ' || SQLERRM
        || CASE WHEN verbose_error THEN concat_ws(' ', '', detail, hint, context) ELSE '' END;
END
$$;
