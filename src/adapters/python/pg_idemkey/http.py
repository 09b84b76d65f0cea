"""Refusals as HTTP problem documents (RFC 9457)."""

from http import HTTPStatus
from typing import Any

# By SQLSTATE, as in the manual's table of errors.  The server's own message is not
# passed on, since it may name operations, tables and roles.
REFUSALS = {
    "22004": (400, "The Idempotency-Key header is missing."),
    "22P02": (400, "The Idempotency-Key header is malformed."),
    "22001": (400, "The key or its scope is too long."),
    "22023": (400, "The request is not valid."),
    "IK001": (422, "This key was already used for another request."),
    "IK002": (409, "A request with this key is in progress. Retry with the same key."),
    "IK003": (410, "This key was used, and its response is no longer kept."),
    "IK004": (400, "This key is not allowed, or the request has no scope."),
    "IK005": (400, "This write needs an idempotency key."),
    "IK006": (409, "The state of this key does not allow the request."),
    "IK008": (410, "This key was cancelled, and its request was never applied."),
    "54000": (413, "The request or its response is too large to be saved."),
    "42501": (403, "This key may not be used."),
    "21000": (409, "The write did not change the expected rows."),
    "40001": (503, "The request met another one. Retry with the same key."),
    "40P01": (503, "The request met another one. Retry with the same key."),
    "55P03": (503, "The request met another one. Retry with the same key."),
}


# Set on each error that has left once(): did it come from our own claim or complete?
IS_OURS = "_pg_idemkey_is_ours"


def sqlstate(error: BaseException) -> str:
    """Returns the server's code for an error, or "" if the error is not its."""
    cause = error.__cause__  # Django and SQLAlchemy wrap the driver's error.
    for each in error, cause:
        if code := getattr(each, "sqlstate", None) or getattr(each, "pgcode", None):
            return str(code)
    return ""


def attribute(error: BaseException, *, ours: bool) -> None:
    """Notes whose error this is, for problem()."""
    vars(error)[IS_OURS] = ours


def problem(error: BaseException) -> dict[str, Any] | None:
    """Returns the problem document for a refusal, or None for any other error.

    An error of the application's own SQL is no refusal, whatever its code.  Of the
    errors that did not come through once(), only those with idemkey's own codes are.
    """
    code = sqlstate(error)
    if code not in REFUSALS or not vars(error).get(IS_OURS, code.startswith("IK")):
        return None
    status, detail = REFUSALS[code]
    title = HTTPStatus(status).phrase
    return {"title": title, "status": status, "detail": detail, "code": code}
