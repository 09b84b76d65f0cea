"""Refusals as HTTP problem documents (RFC 9457)."""

from http import HTTPStatus
from typing import Any

from ._database import sqlstate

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


def problem(error: BaseException) -> dict[str, Any] | None:
    """Returns the problem document for a refusal, or None for any other error."""
    code = sqlstate(error)
    if code not in REFUSALS:
        return None
    status, detail = REFUSALS[code]
    title = HTTPStatus(status).phrase
    return {"title": title, "status": status, "detail": detail, "code": code}


def is_ours(error: BaseException) -> bool:
    """Is a handler's error one to answer with a problem document?

    A code such as 22P02 would be about the handler's own SQL, and IK005 about a write
    that escaped the claim.
    """
    code = sqlstate(error)
    return code != "IK005" and code.startswith(("IK", "40", "55P03"))
