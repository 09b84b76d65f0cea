"""One attempt at an effect: calling the provider, and putting its answer in words."""

import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from math import inf
from time import monotonic
from traceback import format_exception_only
from typing import Any, Literal

from ._coroutines import resolved
from ._json import from_json, to_json
from .events import log

# A call may take this share of its lease, which leaves time for two commits.
SHARE = 0.9
SHORTEST_SECONDS = 0.1

# How much of each message, and how many causes, last_error keeps
CHARACTERS = 2000
CAUSES = 5

# Shows a result that is not JSON, however large it is, and even if its repr() fails.
UNSAVED = reprlib.Repr()
UNSAVED.maxstring = UNSAVED.maxother = CHARACTERS
UNSAVED.maxdict = 50


class Failed(Exception):
    """The provider refused for good, and no attempt has applied the effect."""

    def __init__(self, error: Any) -> None:
        self.error = error


class RetryLater(Exception):
    """This attempt did nothing.

    The next one follows after `seconds`, or after a backoff if that is not a number of
    seconds, as when a Retry-After header is missing.
    """

    def __init__(self, error: Any, seconds: float | timedelta | None = None) -> None:
        self.error, self.seconds = error, seconds


@dataclass(frozen=True)
class Attempt:
    """One try at an effect.  Send `downstream_key` to the provider."""

    key: str
    scope: str
    request: Any
    number: int
    downstream_key: str
    _deadline: float = field(
        default_factory=lambda: monotonic() + 60, compare=False, repr=False
    )

    @property
    def timeout(self) -> float:
        """The seconds that the call has left.  It is never zero."""
        return max(self._deadline - monotonic(), 0.001)


FollowUp = Callable[[Any, Attempt, Any], object]


@dataclass(frozen=True)
class Steps:
    """The application's functions for one kind of effect.  Effect describes them."""

    operation: str
    perform: Callable[[Attempt], Any]
    on_success: FollowUp | None = None
    on_failure: FollowUp | None = None


@dataclass(frozen=True)
class Answer:
    """What there is to report of an attempt"""

    attempt: Attempt
    outcome: Literal["succeeded", "failed", "retryable", "unknown"]
    value: Any
    json: str = ""
    seconds: float | None = None


def cut(text: str) -> str:
    return text if len(text) <= CHARACTERS else f"{text[:CHARACTERS]}..."


def describe(error: BaseException, causes: int = CAUSES) -> str:
    """Names an error and its causes.  Their other members may hold credentials."""
    text = cut("".join(format_exception_only(error)).strip())
    cause = error.__cause__ or (
        None if error.__suppress_context__ else error.__context__
    )
    if cause is None or causes == 0:
        return text
    return f"{text}, caused by {describe(cause, causes - 1)}"


def as_delay(given: Any) -> float | None:
    try:
        seconds = (
            given.total_seconds() if isinstance(given, timedelta) else float(given)
        )
    except (TypeError, ValueError, OverflowError):
        return None
    return seconds if 0 <= seconds < inf else None


def news_of(answer: Answer | None) -> str:
    """For the log, which may be the only trace of a result that is not saved"""
    if answer is None or answer.outcome == "unknown":
        return "no answer"
    kind = "result" if answer.outcome == "succeeded" else "error"
    return f"the {kind} {cut(answer.json)}"


class Lease:
    """An attempt that the database has granted.  The times are of monotonic()."""

    def __init__(self, steps: Steps, row: Any) -> None:
        key, scope, request, number, downstream_key, seconds = row
        self.steps, self.begin = steps, monotonic()
        self.end = self.begin + seconds
        self.deadline = self.begin + max(SHARE * seconds, SHORTEST_SECONDS)
        # Its request is still the JSON text.
        self.attempt = Attempt(
            key, scope, request, number, downstream_key, self.deadline
        )

    def __str__(self) -> str:
        attempt = self.attempt
        return f"attempt {attempt.number} of {self.steps.operation} {attempt.key}"

    async def ask(self, is_async: bool) -> Answer:
        """Calls the provider.  Whatever that does, we return an answer."""
        attempt = self.attempt
        try:
            attempt = replace(attempt, request=from_json(attempt.request))
            result = self.steps.perform(attempt)
            if is_async:
                result = await resolved(result)
            # An exception that is returned is no success.
            if isinstance(result, Exception):
                raise result
            answer = Answer(attempt, "succeeded", result)
        except Failed as failure:
            answer = Answer(attempt, "failed", failure.error)
        except RetryLater as failure:
            reason = failure.error
            if isinstance(reason, BaseException) and reason.__cause__:
                reason = describe(reason)
            answer = Answer(
                attempt, "retryable", reason, seconds=as_delay(failure.seconds)
            )
        except Exception as error:
            return self.abandoned(error)

        try:
            return replace(answer, json=to_json(answer.value))
        except Exception as error:
            return self.abandoned(
                error, replace(answer, json=UNSAVED.repr(answer.value))
            )

    def abandoned(self, error: BaseException, unsaved: Answer | None = None) -> Answer:
        """Logs why the outcome is unknown, and returns the answer that says so."""
        news = news_of(unsaved)
        log.error("abandoning %s, which got %s", self, news, exc_info=error)
        reason = f"{describe(error)}, after {news}"
        return Answer(self.attempt, "unknown", reason, to_json(reason))

    def timed_out(self) -> Answer:
        return self.abandoned(TimeoutError("the call passed its deadline"))
