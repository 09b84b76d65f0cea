-- The errors for a call that can be neither run nor replayed, as in once/refusal.c.

IF to_regtype('idemkey.answer') IS NULL THEN
    CREATE TYPE idemkey.answer AS (result jsonb, replayed boolean, error text);
END IF;
COMMENT ON TYPE idemkey.answer IS
    'internal: what a keyed call returns, or the SQLSTATE of its refusal';

CREATE FUNCTION idemkey.refuse(refusal text, key text, detail text DEFAULT NULL, raises boolean DEFAULT true)
RETURNS idemkey.answer
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    error record;
BEGIN
    SELECT * INTO STRICT error FROM (VALUES
        ('other operation', 'IK001', 'was already used for another operation',
            'Use a new key for each operation, or idemkey.derive() for each step of a request.'),
        ('other request', 'IK001', 'was already used for another request',
            'A retry must repeat its request.  A new request needs a new key.'),
        ('other kind', 'IK001', 'was already used for another kind of effect',
            'A key is for a write or for idemkey.start(), not both.  idemkey.derive() gives a second one.'),
        ('reentered', 'IK002', 'is in flight in this transaction',
            'Use idemkey.derive() to key a write that is part of another.'),
        ('busy', 'IK002', 'is in flight in another transaction', 'Retry with the same key in a moment.'),
        ('expired', 'IK003', 'was used, and its result is no longer kept',
            'Look its effect up in the application''s own tables.  A new key would apply it again.'),
        ('no scope', 'IK004', 'needs a scope',
            'Pass the authenticated tenant or user as "scope", or set idemkey.scope.'),
        ('in a scope', 'IK004', 'was used under a scope', 'Pass the same scope as the write did.'),
        ('prefix', 'IK004', 'does not start with an allowed prefix', 'idemkey.generate() takes a prefix.'),
        ('revoked', 'IK004', 'has a prefix that is revoked', 'idemkey.status() still tells whether it was applied.'),
        ('unsettled', 'IK006', 'is of an outside effect that is not settled',
            'Its worker or idemkey.resolve() has to say whether it happened.'),
        ('not claimed', 'IK007', 'has no open claim in this transaction',
            'Complete a claim once, in its own transaction and scope, and only if it was not replayed.'),
        ('cancelled', 'IK008', 'was cancelled', 'Its request was never applied.  To try again, use a new key.'),
        ('lost', '55000', 'could not be recorded', 'Undo any change to the table idemkey.ledger.')
    ) AS errors (name, code, fact, hint)
    WHERE name = refusal;

    IF NOT raises THEN
        RETURN ROW(NULL, NULL, error.code)::idemkey.answer;
    ELSIF detail IS NULL THEN
        RAISE 'idempotency key "%" %', key, error.fact USING ERRCODE = error.code, HINT = error.hint;
    END IF;
    RAISE 'idempotency key "%" %', key, error.fact USING ERRCODE = error.code, DETAIL = detail, HINT = error.hint;
END
$$;
COMMENT ON FUNCTION idemkey.refuse IS
    'internal: raise the error for a refusal, or answer with its SQLSTATE';
