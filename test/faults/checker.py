"""Compares the answers that clients got with what is in the tables."""

from collections import defaultdict

from clients import TRANSIENT
from ways import CANCELLED, FIRST, REPLAY, order_numbered

OTHER_REQUEST, EXPIRED, WAS_CANCELLED = "IK001", "IK003", "IK008"
APPLIED = {FIRST, REPLAY, OTHER_REQUEST, EXPIRED}
NEVER_APPLIED = {CANCELLED, WAS_CANCELLED}

ROWS = "SELECT number, id::text, amount FROM orders"
RECORDS = """SELECT scope, key::text, state <> 'cancelled' FROM idemkey.records
             WHERE scope LIKE 'tenant-%'"""
PEER_RECORDS = "SELECT scope, key, true FROM peer_ledger"


def faults_of_answers(answers):
    outcomes = [answer.outcome for answer in answers]
    results = [answer.result for answer in answers if answer.result is not None]

    if outcomes.count(FIRST) > 1:
        yield "first twice"
    if any(result != results[0] for result in results):
        yield "results differ"
    if APPLIED & set(outcomes) and NEVER_APPLIED & set(outcomes):
        yield "applied and cancelled"


def faults_of_answer(answer, rows):
    amounts = dict(rows)

    if answer.outcome in (FIRST, REPLAY):
        if answer.result is None or answer.result["id"] not in amounts:
            yield "lost"
        elif answer.order.amount not in (None, amounts[answer.result["id"]]):
            yield "other input"
    elif answer.outcome in APPLIED and not rows:
        yield "lost"
    elif answer.outcome == OTHER_REQUEST and answer.order.amount in amounts.values():
        yield "refused the same input"


def faults_of_tables(answers, rows, applied):
    """Compares rows and record.  "applied" is None if the key has no record."""
    if len(rows) > 1:
        yield "doubled"
    if rows and not applied:
        yield "row without record"
    if applied and not rows:
        yield "record without row"
    if applied is not False and any(a.outcome in NEVER_APPLIED for a in answers):
        yield "cancel lost"


def violations(history, *servers, records=RECORDS, transient=TRANSIENT):
    """Maps each kind of broken promise to the orders that it happened to."""
    answers, rows, applied = defaultdict(list), defaultdict(list), {}
    found = defaultdict(set)

    for answer in history:
        answers[answer.order.number].append(answer)
    for server in servers:
        with server.connect() as session:
            for number, *row in session.execute(ROWS):
                rows[number].append(row)
            for scope, key, was_applied in session.execute(records):
                if (scope, key) in applied:
                    found["record twice"].add((scope, key))
                applied[scope, key] = was_applied

    for number in answers.keys() | rows.keys():
        order = order_numbered(number)
        record = applied.pop((order.scope, order.key), None)
        faults = [
            *faults_of_answers(answers[number]),
            *faults_of_tables(answers[number], rows[number], record),
        ]
        for answer in answers[number]:
            faults += faults_of_answer(answer, rows[number])
            if answer.outcome not in APPLIED | NEVER_APPLIED:
                if not answer.outcome.startswith(transient):
                    faults.append(f"unexpected {answer.outcome}")
        for fault in faults:
            found[fault].add(number)

    # A batch that got no reply has keys that no answer names.
    if strays := {record for record, was_applied in applied.items() if was_applied}:
        found["record without row"] |= strays
    return dict(found)
