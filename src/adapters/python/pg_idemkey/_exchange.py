"""What the adapters for HTTP share: comparing a request, and saving its response."""

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from ._database import Database
from ._password import has_password
from .claim import Call, Name, as_text
from .http import problem, sqlstate

SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "TRACE")
# These ask the client to try again, as a 5xx does, so they must not use up its key.
TRY_AGAIN = (408, 425, 429)
SAVED_HEADERS = (
    "Content-Disposition",
    "Content-Encoding",
    "Content-Language",
    "Content-Type",
    "ETag",
    "Location",
)
# A browser hides these from a page of another origin, unless the response names them.
EXPOSED_HEADERS = ("Idempotent-Replayed", "Retry-After")
EXPOSE = "Access-Control-Expose-Headers"


class Unsaved(Exception):
    """Rolls back the transaction of a handler whose answer is not to be saved."""


class Reply(NamedTuple):
    """A response that the adapter gives in the handler's place"""

    status: int
    headers: dict[str, str]
    body: bytes


class Digest(NamedTuple):
    """A fast hash of a request's content, and whether that seems to have a password"""

    body: str | None = None
    is_secret: bool = False


@dataclass(frozen=True)
class Options:
    """The options of idempotent() that mean the same in each framework"""

    operation: str
    headers: tuple[str, ...]
    wait: bool
    required: bool

    def call(
        self,
        connection: Database,
        key: str | None,
        scope: Name | None,
        method: str,
        path: str,
        content: Digest,
    ) -> Call:
        request = {"method": method, "path": path, "body": content.body}
        return Call(
            *(connection, self.operation, key, request, as_text(scope)),
            wait=self.wait,
            from_header=True,
            required=self.required,
            is_secret=content.is_secret,
            runs_on_replay=False,
        )

    def saved_form(self, status: int, headers: Any, body: bytes) -> dict[str, Any]:
        """`headers` are the response's, in a mapping that ignores case."""
        names: Iterable[str] = (*SAVED_HEADERS, *self.headers)
        return {
            "status": status,
            "headers": {name: headers[name] for name in names if name in headers},
            "body": b64encode(body).decode(),
        }


def is_failure(status: int) -> bool:
    return status >= 500 or status in TRY_AGAIN


def undid_handler(connection: Database, error: Exception) -> bool:
    """Did the handler ask for the rollback, or cause it with an error it caught?"""
    is_aborted = isinstance(error, connection.aborted) or sqlstate(error) == "25P02"
    return is_aborted or isinstance(error, Unsaved)


def parsed(body: bytes, content_type: str, boundary: str) -> Any:
    """Returns the body, without what a client may change when it encodes it again."""
    if content_type.endswith("json"):
        with suppress(ValueError, ArithmeticError, RecursionError):
            return json.loads(body, parse_float=Decimal)
    return body.replace(boundary.encode(), b"")


def hashed(data: bytes) -> list[str]:
    return ["bytes", hashlib.sha256(data).hexdigest()]


def digest(content: Any, convert: Callable[[Any], Any] = lambda _: None) -> Digest:
    """`convert` gives JSON for a value of the framework's own, or None."""
    texts = []

    def as_json(value: Any) -> Any:
        if isinstance(value, bytes):
            texts.append(value.decode("latin-1"))
            return hashed(value)
        return convert(value) or [type(value).__name__, str(value)]

    text = json.dumps(content, sort_keys=True, default=as_json)
    is_secret = any(map(has_password, [text, *texts]))
    return Digest(hashlib.sha256(text.encode()).hexdigest(), is_secret)


def replay_of(saved: dict[str, Any]) -> Reply:
    headers = {**saved["headers"], "Idempotent-Replayed": "true"}
    return Reply(saved["status"], headers, b64decode(saved["body"]))


def refusal_of(error: Exception) -> Reply | None:
    """Returns the problem document for a refusal, or None for any other error."""
    if not (document := problem(error)):
        return None
    headers = {"Content-Type": "application/problem+json"}
    if document["code"] == "IK002" or document["status"] == 503:
        headers["Retry-After"] = "1"
    return Reply(document["status"], headers, json.dumps(document).encode())


def expose(headers: Any) -> None:
    """Lets a page of another origin read our headers, if it may read the response."""
    if names := [name for name in EXPOSED_HEADERS if name in headers]:
        headers[EXPOSE] = ", ".join(filter(None, [headers.get(EXPOSE), *names]))
