"""Idempotent requests and an outbox, on the PostgreSQL extension idemkey."""

from .attempt import Attempt, Failed, RetryLater
from .claim import Claim, once
from .effect import Effect, Outcome, Owed
from .events import Event, on_event
from .http import problem
from .script import install

__all__ = [
    "Attempt",
    "Claim",
    "Effect",
    "Event",
    "Failed",
    "Outcome",
    "Owed",
    "RetryLater",
    "install",
    "on_event",
    "once",
    "problem",
]
