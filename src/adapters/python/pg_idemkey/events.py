"""Telling the application what happens, for its metrics and logs."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from inspect import iscoroutinefunction
from typing import Literal

log = logging.getLogger("pg_idemkey")

Kind = Literal["first_run", "replay", "unkeyed", "refusal", "failure", "effect"]


@dataclass(frozen=True)
class Event:
    """The end of a request, or of an attempt at an effect"""

    kind: Kind
    operation: str
    key: str | None
    scope: str | None
    seconds: float
    # The SQLSTATE of a refusal
    code: str | None = None
    # The state of an effect, as idemkey.status() names it, and the attempt's number
    state: str | None = None
    attempt: int | None = None


callbacks: list[Callable[[Event], object]] = []


def on_event(callback: Callable[[Event], object]) -> Callable[[], None]:
    """Has each event of this process passed to `callback`.  Returns what stops that."""
    if iscoroutinefunction(callback):
        raise TypeError("the callback must not be async")
    callbacks.append(callback)
    return lambda: callbacks.remove(callback)


def emit(event: Event) -> None:
    """The event has happened, so an error of a callback must not change the answer."""
    for callback in tuple(callbacks):
        try:
            callback(event)
        except Exception:
            log.exception("the callback of on_event() failed")
