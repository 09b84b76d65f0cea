"""Idempotent requests and an outbox, on the PostgreSQL extension idemkey."""

from .claim import Claim, once
from .effect import Attempt, Effect, Failed, Outcome, Owed, RetryLater
from .http import problem

__all__ = [
    "Attempt",
    "Claim",
    "Effect",
    "Failed",
    "Outcome",
    "Owed",
    "RetryLater",
    "once",
    "problem",
]
