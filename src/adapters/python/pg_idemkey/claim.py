"""Running a transaction once for each key."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from uuid import UUID

from ._database import database
from ._json import from_json, to_json
from ._password import has_password, slow_digest
from .http import attribute

Name = str | int | UUID

CLAIM = """
    SELECT given.key::text, claim.result::text, claim.replayed,
        current_setting('synchronous_standby_names') <> '',
        CASE WHEN claim.replayed THEN idemkey.forbid_writes() END
    FROM (SELECT {key} AS key) AS given,
        idemkey.{claim}(%s::text, given.key, %s::text::jsonb, %s::text) AS claim"""

COMPLETE = "SELECT idemkey.complete(%s::text, %s::text::jsonb, %s::text) IS NULL"


class Claim:
    """If `replayed`, `result` is the saved one.  Otherwise set it, to save it."""

    def __init__(self, key: str, scope: str, replayed: bool, result: Any) -> None:
        self.key, self.scope, self.replayed, self._result = key, scope, replayed, result
        # The effects that have been given a key derived from this one
        self._derived: set[str] = set()

    @property
    def result(self) -> Any:
        return self._result

    @result.setter
    def result(self, value: Any) -> None:
        if not self.replayed:
            self._result = value


# The open claims of each driver's connection, by its id(), with the innermost last
open_claims: dict[int, list[Claim]] = {}


@contextmanager
def opened(driver: object, claim: Claim) -> Iterator[None]:
    """Lets enqueue() find the claim from the connection, in any thread or context."""
    claims = open_claims.setdefault(id(driver), [])
    claims.append(claim)
    try:
        yield
    finally:
        claims.remove(claim)
        if not claims:
            del open_claims[id(driver)]


def claim_of(driver: object) -> Claim | None:
    claims = open_claims.get(id(driver))
    return claims[-1] if claims else None


class MissingScope(ValueError):
    sqlstate = "IK004"


def as_text(name: Name | None) -> str | None:
    """Refuses an object such as a user, whose str() may be the same for many."""
    if name is not None and (isinstance(name, bool) or not isinstance(name, Name)):
        raise TypeError(f"expected a str, int or UUID, not {type(name).__name__}")
    return None if name is None else str(name)


def once(
    db: Any,
    operation: str,
    key: Name | None,
    request: Any,
    *,
    scope: Name | None,
    wait: bool = True,
    from_header: bool = False,
) -> AbstractContextManager[Claim]:
    """Runs the block in a transaction that has claimed the key, and commits it.

    The block runs on a replay too, where the server refuses any write.  An exception
    rolls it back and leaves the key free.  Inside a transaction block of the caller's,
    this is a savepoint, and the caller commits.
    """
    return claimed(db, operation, key, request, scope, wait, from_header)


@contextmanager
def claimed(
    db: Any,
    operation: str,
    key: Name | None,
    request: Any,
    scope: Name | None,
    wait: bool,
    from_header: bool,
    is_secret: bool = False,
) -> Iterator[Claim]:
    """As once().  `is_secret` says that the request stands for one with a password."""
    if not (tenant := as_text(scope)):
        raise MissingScope("the scope must not be empty")
    connection, given, compared = database(db), as_text(key), to_json(request)
    if given and (is_secret or has_password(compared)):
        compared = slow_digest(compared, tenant, given)
    sql = CLAIM.format(
        key="idemkey.from_header(%s::text)" if from_header else "%s::text",
        claim="claim" if wait else "claim_nowait",
    )
    refusal = None

    def send(sql: str, *values: object) -> Any:
        nonlocal refusal
        connection.flush()
        try:
            return connection.rows(sql, *values)[0]
        except Exception as error:
            refusal = error
            raise

    try:
        with connection.transaction():
            key_text, saved, replayed, has_standby, _ = send(
                sql, given, operation, compared, tenant
            )
            claim = Claim(key_text, tenant, replayed, from_json(saved))
            with opened(connection.driver(), claim):
                yield claim
                connection.flush()
            if not replayed:
                send(COMPLETE, key_text, to_json(claim.result), tenant)
            if has_standby:
                connection.watch_outer_commit()
    except Exception as error:
        attribute(error, ours=error is refusal)
        raise
