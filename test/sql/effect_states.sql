-- Every state of an outside effect, against every call.
\pset format unaligned
BEGIN;
SET LOCAL idemkey.scope = 'walk';

CREATE FUNCTION begin_attempt(request jsonb DEFAULT '1') RETURNS text LANGUAGE sql AS $$
    SELECT action FROM idemkey.start('charge', 'k', request, in_transaction => true)
$$;
CREATE FUNCTION pass_time() RETURNS void LANGUAGE sql AS $$
    UPDATE idemkey.progress SET deadline = deadline - interval '1 day';
    UPDATE idemkey.outbox SET due_at = due_at - interval '1 day'
$$;
CREATE FUNCTION policy(attempts int, lapse text) RETURNS void LANGUAGE sql AS $$
    SELECT idemkey.set_policy('charge', max_attempts => attempts, on_lapse => lapse)
$$;

-- %1$s is the attempt.
CREATE TABLE calls (n serial, name text, sql text);
INSERT INTO calls (name, sql) VALUES
    ('start', $$begin_attempt()$$),
    ('enqueue', $$idemkey.enqueue('charge', 'k', '1')$$),
    ('take', $$count(*) FROM idemkey.take('charge', in_transaction => true)$$),
    ('extend', $$idemkey.extend('k', %1$s) > now()$$),
    ('succeed', $$idemkey.succeed('k', %1$s, '"ok"')$$),
    ('fail', $$idemkey.fail('k', %1$s, '"no"')$$),
    ('fail for now', $$idemkey.fail('k', %1$s, '"busy"', retry_after => '1 hour')$$),
    ('abandon', $$idemkey.abandon('k', %1$s, '"timeout"')$$),
    ('found succeeded', $$idemkey.resolve('k', %1$s, 'succeeded', '"ok"', 'why')$$),
    ('found failed', $$idemkey.resolve('k', %1$s, 'failed', '"no"', 'why')$$),
    ('found not applied', $$idemkey.resolve('k', %1$s, 'not_applied', NULL, 'why')$$),
    ('cancel', $$cancelled FROM idemkey.cancel('k')$$);

-- A situation is reached by these calls, and by other expressions.
CREATE TABLE situations (n serial, name text, steps text[]);
INSERT INTO situations (name, steps) VALUES
    ('unused', '{}'),
    ('pending', '{start}'),
    ('pending, last attempt', '{"policy(1, NULL)", start}'),
    ('retryable', '{start, fail for now}'),
    ('retryable, due', '{start, fail for now, pass_time()}'),
    ('retryable, budget lowered', '{start, fail for now, "policy(1, NULL)"}'),
    ('retryable, by resolve', '{start, abandon, found not applied}'),
    ('retryable, from dead', '{"policy(1, NULL)", start, fail for now, found not applied}'),
    ('lapsed', '{start, pass_time()}'),
    ('lapsed, last attempt', '{"policy(1, NULL)", start, pass_time()}'),
    ('lapsed, retry', $${"policy(2, 'retry')", start, pass_time()}$$),
    ('lapsed, retry, last attempt', $${"policy(1, 'retry')", start, pass_time()}$$),
    ('abandoned', '{start, abandon}'),
    ('abandoned, retry', $${"policy(2, 'retry')", start, abandon}$$),
    ('abandoned, retry, due', $${"policy(2, 'retry')", start, abandon, pass_time()}$$),
    ('dead, failed', '{"policy(1, NULL)", start, fail for now}'),
    ('dead, lapsed', $${"policy(1, 'retry')", start, pass_time(), start}$$),
    ('succeeded', '{start, succeed}'),
    ('succeeded, by resolve', '{start, abandon, found succeeded}'),
    ('failed', '{start, fail}'),
    ('failed, by resolve', '{start, abandon, found failed}'),
    ('expired', $${start, succeed, "idemkey.forget('walk')"}$$),
    ('cancelled', '{cancel}'),
    ('queued', $${"idemkey.enqueue('charge', 'k', '1', run_at => now() + '1 hour')"}$$),
    ('queued, due', '{enqueue}'),
    ('queued, cancelled', '{enqueue, cancel}'),
    ('enqueued, pending', '{enqueue, take}'),
    ('enqueued, retryable', '{enqueue, take, fail for now}'),
    ('enqueued, retryable, due', '{enqueue, start, fail for now, pass_time()}'),
    ('enqueued, budget lowered', '{enqueue, take, fail for now, "policy(1, NULL)", pass_time()}'),
    ('enqueued, lapsed', '{enqueue, take, pass_time()}'),
    ('enqueued, lapsed, retry', $${enqueue, take, pass_time(), "policy(2, 'retry')"}$$),
    ('enqueued, lapsed, retry, last attempt', $${"policy(1, 'retry')", enqueue, take, pass_time()}$$),
    ('enqueued, abandoned, retry', $${"policy(2, 'retry')", enqueue, take, abandon}$$),
    ('enqueued, abandoned, retry, due', $${"policy(2, 'retry')", enqueue, take, abandon, pass_time()}$$),
    ('enqueued, lapsed, set aside', '{enqueue, take, pass_time(), take}'),
    ('enqueued, dead', $${"policy(1, 'retry')", enqueue, take, fail for now}$$),
    ('enqueued, from dead', '{"policy(1, NULL)", enqueue, take, fail for now, found not applied}'),
    ('enqueued, succeeded', '{enqueue, take, succeed}'),
    ('a keyed write', $${"idemkey.execute('charge', 'k', 'SELECT', identity => '1')"}$$);

CREATE VIEW stored AS
    SELECT (SELECT ARRAY[l::text, p::text, o::text] FROM idemkey.ledger AS l
        LEFT JOIN idemkey.progress AS p USING (scope, key)
        LEFT JOIN idemkey.outbox AS o USING (scope, key) WHERE scope = 'walk') AS rows;

-- Gives the answer or the SQLSTATE, and the new state if anything was written.
CREATE FUNCTION try(steps text[], call text, attempt int DEFAULT 1) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    step text;
    before text[];
    answer text;
BEGIN
    FOREACH step IN ARRAY steps LOOP
        EXECUTE format('SELECT ' || coalesce((SELECT sql FROM calls WHERE name = step), step), 1);
    END LOOP;
    before := rows FROM stored;
    BEGIN
        EXECUTE format('SELECT ' || call, attempt) INTO answer;
    EXCEPTION WHEN OTHERS THEN
        answer := SQLSTATE;
    END;
    IF before IS DISTINCT FROM (TABLE stored) THEN
        answer := concat_ws(' ', answer, '->', s.state, s.attempt) FROM idemkey.status('k') AS s;
    END IF;
    RAISE 'undo' USING ERRCODE = 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN answer;
END
$$;

-- Whatever is not listed here is IK006.
CREATE TABLE walk AS
    SELECT s.n, s.name AS situation, c.n AS m, c.name AS call, try(steps, sql) AS answer
    FROM situations AS s, calls AS c;
SELECT situation, string_agg(format(E'\n    %s: %s', call, answer), '' ORDER BY m)
FROM walk WHERE answer IS DISTINCT FROM 'IK006' GROUP BY n, situation ORDER BY n;
SELECT count(*) AS tried, count(*) FILTER (WHERE answer = 'IK006') AS refused FROM walk;

-- Another attempt than the current one changes nothing, in any state.
SELECT try(steps, sql, attempt) AS answer, count(*)
FROM situations AS s, calls AS c, unnest('{0, 2}'::int[]) AS attempt
WHERE c.name NOT IN ('start', 'enqueue', 'take', 'cancel') AND s.name <> 'expired' GROUP BY 1;

-- Nor does another request.
SELECT try(steps, call) AS answer, count(*)
FROM situations, unnest(ARRAY[$$begin_attempt('2')$$, $$idemkey.enqueue('charge', 'k', '2')$$]) AS call
WHERE name !~ 'unused|cancelled' GROUP BY 1;

-- The request is kept from enqueue until the effect is settled.
SELECT try(steps, 'count(*) FROM idemkey.outbox') AS kept, string_agg(name, '; ' ORDER BY n)
FROM situations WHERE name ~ 'queued' GROUP BY 1 ORDER BY 1;

-- Whatever is unsettled comes to need attention, and nothing else does.
SELECT name AS situation,
    try(steps, 'coalesce(max(state), ''-'') FROM idemkey.needs_attention') AS now,
    try(steps || 'pass_time()'::text, 'coalesce(max(state), ''-'') FROM idemkey.needs_attention') AS later
FROM situations ORDER BY n;
ROLLBACK;
