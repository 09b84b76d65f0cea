"""Running a transaction once for each key."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from ._database import database, from_json, to_json

Name = str | int | UUID

# The call reads its key from the subquery, so the setting is made first.
CLAIM = """
    SELECT given.key::text, claim.result::text, claim.replayed
    FROM (SELECT {key} AS key, set_config('idemkey.nowait', %s::text, true)) AS given,
        idemkey.claim(%s::text, given.key, %s::text::jsonb, %s::text) AS claim"""

COMPLETE = "SELECT idemkey.complete(%s::text, %s::text::jsonb, %s::text) IS NULL"


@dataclass
class Claim:
    """If `replayed`, `result` is the saved one.  Otherwise set it, to save it."""

    key: str
    scope: str
    replayed: bool
    result: Any
    # The effects that have been given a key derived from this one
    _derived: set[str] = field(default_factory=set, repr=False)


current_claim: ContextVar[Claim | None] = ContextVar("current_claim", default=None)


class MissingScope(ValueError):
    sqlstate = "IK004"


def as_text(name: Name | None) -> str | None:
    """Refuses an object such as a user, whose str() may be the same for many."""
    if name is not None and (isinstance(name, bool) or not isinstance(name, Name)):
        raise TypeError(f"expected a str, int or UUID, not {type(name).__name__}")
    return None if name is None else str(name)


@contextmanager
def once(
    db: Any,
    operation: str,
    key: Name | None,
    request: Any,
    *,
    scope: Name | None,
    wait: bool = True,
    from_header: bool = False,
) -> Iterator[Claim]:
    """Runs the block in a transaction that has claimed the key, and commits it.

    The block runs on a replay too, and must then write nothing.  An exception rolls
    it back and leaves the key free.  Inside a transaction block of the caller's,
    this is a savepoint, and the caller commits.
    """
    if not (tenant := as_text(scope)):
        raise MissingScope("the scope must not be empty")
    sql = CLAIM.format(key="idemkey.from_header(%s)" if from_header else "%s::text")
    nowait = "off" if wait else "on"
    values = as_text(key), nowait, operation, to_json(request), tenant

    with database(db).bracketed((sql, values)) as ((claimed, saved, replayed), last):
        claim = Claim(claimed, tenant, replayed, from_json(saved))
        outer = current_claim.set(claim)
        try:
            yield claim
        finally:
            current_claim.reset(outer)
        if not replayed:
            last.append((COMPLETE, (claimed, to_json(claim.result), tenant)))
