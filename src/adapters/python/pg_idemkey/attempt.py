"""One attempt at an effect: calling the provider, and putting its answer in words."""

import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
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
    """This attempt did nothing.  The next follows after `seconds`, or a backoff."""

    def __init__(self, error: Any, seconds: float | None = None) -> None:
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
            answer = Answer(
                attempt, "succeeded", await resolved(result) if is_async else result
            )
        except Failed as failure:
            answer = Answer(attempt, "failed", failure.error)
        except RetryLater as failure:
            reason = failure.error
            if isinstance(reason, BaseException) and reason.__cause__:
                reason = describe(reason)
            answer = Answer(attempt, "retryable", reason, seconds=failure.seconds)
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
        news = "no answer"
        if unsaved:
            kind = "result" if unsaved.outcome == "succeeded" else "error"
            news = f"the {kind} {cut(unsaved.json)}"
        # The log may be the only trace of a result that could not be saved.
        log.error("abandoning %s, which got %s", self, news, exc_info=error)
        reason = f"{describe(error)}, after {news}"
        return Answer(self.attempt, "unknown", reason, to_json(reason))

    def timed_out(self) -> Answer:
        return self.abandoned(TimeoutError("the call passed its deadline"))
