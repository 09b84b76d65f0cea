-- How long an effect is retried, how far apart, and under which downstream key.
\pset format unaligned
\set VERBOSITY terse
SET IntervalStyle = postgres;
CREATE PROCEDURE pass(span interval) LANGUAGE sql AS $$
    UPDATE idemkey.ledger SET created_at = created_at - span;
    UPDATE idemkey.progress SET deadline = deadline - span, first_attempt_at = first_attempt_at - span;
    UPDATE idemkey.outbox SET due_at = due_at - span;
$$;
CREATE PROCEDURE forget_all() LANGUAGE sql AS $$
    TRUNCATE idemkey.ledger, idemkey.progress, idemkey.outbox, idemkey.policy, idemkey.audit
$$;
CALL forget_all();

-- Each backoff is between half of its limit and all of it.
SELECT attempt, min(seconds) >= lowest AND max(seconds) <= 2 * lowest AS within,
    max(seconds) - min(seconds) > 0.9 * lowest AS spread
FROM (VALUES (0, 0.5), (1, 0.5), (2, 1), (3, 2), (9, 128), (10, 150), (2147483647, 150)) AS limits (attempt, lowest),
    generate_series(1, 1000) AS n, LATERAL (SELECT extract(epoch FROM idemkey.backoff(attempt)), n) AS drawn (seconds)
GROUP BY attempt, lowest ORDER BY attempt;

-- Under the defaults, an outage that never ends uses up the time before the attempts.
CREATE FUNCTION ride_out(report text, OUT state text, OUT hours numeric, OUT keys bigint, OUT in_doubt boolean)
LANGUAGE plpgsql AS $$
DECLARE
    taken record;
    sent uuid[];
    waited interval := '0';
    span interval;
BEGIN
    PERFORM idemkey.enqueue('charge', 'k', '1');
    LOOP
        SELECT * INTO taken FROM idemkey.take('charge', in_transaction => true);
        EXIT WHEN NOT FOUND;
        sent := sent || taken.downstream_key;
        hours := extract(epoch FROM waited) / 3600;
        EXECUTE 'SELECT ' || report USING taken.attempt;
        span := (SELECT greatest(deadline - clock_timestamp(), '0') FROM idemkey.progress);
        CALL pass(span);
        waited := waited + span;
    END LOOP;
    SELECT n.state, n.in_doubt INTO state, in_doubt FROM idemkey.needs_attention AS n;
    keys := (SELECT count(DISTINCT each) FROM unnest(sent) AS each);
END
$$;
\set ride_out 'SELECT state, hours BETWEEN 22.8 AND 23 AS lasted, keys = 1 AS one_key, in_doubt FROM ride_out'
:ride_out($$idemkey.fail('k', $1, retry_after => idemkey.backoff($1))$$);
CALL forget_all();
SELECT idemkey.set_policy('charge', on_lapse => 'retry');
:ride_out($$idemkey.abandon('k', $1)$$);
CALL forget_all();

-- The time counts from the first attempt, however long the effect was queued.
SELECT idemkey.set_policy('charge', retry_for => '1 hour', on_lapse => 'retry');
SELECT idemkey.enqueue('charge', key, '1') FROM unnest('{lapses, too-late, waits}'::text[]) AS key;
CALL pass('30 days');
SELECT key, attempt FROM idemkey.take('charge', 3);
SELECT idemkey.fail('too-late', 1, retry_after => '61 minutes'), idemkey.fail('waits', 1, retry_after => '58 minutes');
CALL pass('57 minutes');
SELECT key, attempt FROM idemkey.take('charge', 3);

-- No attempt begins after it, even one that fell due in time.  poll() tells of each once.
CALL pass('3 minutes');
SELECT key, request, attempt, state FROM idemkey.poll('charge', 1, true) ORDER BY key;
SELECT count(*) FROM idemkey.poll('charge', 1, true);
SELECT key, state, in_doubt FROM idemkey.needs_attention ORDER BY key;

-- An operator can revive, all at once, those that are sure to have done nothing.
SELECT key, idemkey.resolve(key, attempt, 'not_applied', note => 'the outage is over', scope => scope)
FROM idemkey.needs_attention WHERE state = 'dead' AND NOT in_doubt ORDER BY key;
SELECT key, attempt FROM idemkey.take('charge', 3) ORDER BY key;
CALL forget_all();

-- An effect from before the first attempt's time was stored counts from its creation.
SELECT idemkey.set_policy('charge', on_lapse => 'retry');
SELECT action FROM idemkey.start('charge', 'old', '1');
UPDATE idemkey.progress SET first_attempt_at = NULL;
CALL pass('22 hours');
SELECT action FROM idemkey.start('charge', 'old', '1');
CALL pass('1 hour');
SELECT action FROM idemkey.start('charge', 'old', '1');
CALL forget_all();

-- With no time at all there is one attempt.  The setting is inherited, frozen and checked as others are.
SELECT idemkey.set_policy('*', retry_for => '0'), idemkey.set_policy('charge', frozen => true);
SELECT idemkey.set_policy('*', retry_for => '2 days');
SELECT operation, retry_for FROM idemkey.policies ORDER BY 1;
SELECT action, idemkey.fail('once', attempt, retry_after => '0') FROM idemkey.start('charge', 'once', '1');
SELECT state FROM idemkey.status('once');
SELECT idemkey.set_policy('mail', retry_for => '-1 s');
CALL forget_all();

-- A refusal does not show that an earlier attempt was not applied, so the downstream key
-- stays until an operator has looked.
SELECT idemkey.set_policy('charge', on_lapse => 'retry');
CREATE TABLE sent (attempt int, downstream_key uuid);
CREATE PROCEDURE try(report text) LANGUAGE plpgsql AS $$
BEGIN
    CALL pass('10 minutes');
    INSERT INTO sent SELECT attempt, downstream_key FROM idemkey.start('charge', 'k', '1', in_transaction => true);
    EXECUTE 'SELECT ' || report USING (SELECT max(attempt) FROM sent);
END
$$;
\set refused '$$idemkey.fail(''k'', $1, retry_after => ''0'')$$'
CALL try(:refused);
CALL try($$'the reply is lost, and the lease lapses'$$);
CALL try(:refused);
CALL try(:refused);
SELECT state, attempt, in_doubt FROM idemkey.needs_attention;
CALL try($$idemkey.abandon('k', $1), idemkey.resolve('k', $1, 'not_applied', note => 'not in their log')$$);
SELECT state, attempt, in_doubt FROM idemkey.needs_attention;
CALL try(:refused);
CALL try(:refused);
SELECT array_agg(attempt ORDER BY attempt) AS share_a_key FROM sent GROUP BY downstream_key ORDER BY 1;

CALL forget_all();
DROP TABLE sent;
DROP ROUTINE pass, forget_all, ride_out, try;
