"""Idempotent requests and an outbox, on the PostgreSQL extension idemkey."""

from .claim import Claim, once
from .effect import Attempt, Effect, Failed, Outcome, Owed, RetryLater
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
