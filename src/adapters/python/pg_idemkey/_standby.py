"""Commits that a synchronous standby has not confirmed.

If a commit's wait for the standby is cancelled, the server reports success and adds a
warning.  A failover can still lose that commit.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary

# How many such warnings each connection of psycopg 3 has had
counts: WeakKeyDictionary[Any, list[int]] = WeakKeyDictionary()

# The function of the server that gives the warning
SOURCE = "SyncRepWaitForLSN"


class Unconfirmed(RuntimeError):
    def __str__(self) -> str:
        return (
            "the transaction committed, but no synchronous standby confirmed it:"
            " retry with the same key"
        )


def warnings_of(driver: Any) -> object:
    """Returns a value that changes each time that the connection gets the warning."""
    if not hasattr(driver, "add_notice_handler"):
        # psycopg2 keeps only the text of its last notices.
        notices = getattr(driver, "notices", ())
        return [id(each) for each in notices if "synchronous replication" in str(each)]

    if driver not in counts:
        count = counts[driver] = [0]

        def on_notice(notice: Any) -> None:
            count[0] += notice.source_function == SOURCE

        driver.add_notice_handler(on_notice)
    return counts[driver][0]


def watch(driver: Any) -> Callable[[], None]:
    """Returns a function that raises if a commit from now on has been unconfirmed."""
    before = warnings_of(driver)

    def check() -> None:
        if warnings_of(driver) not in (before, []):
            raise Unconfirmed

    return check


@contextmanager
def confirmed(driver: Any) -> Iterator[None]:
    """Raises at the end of the block if a commit inside it was unconfirmed."""
    if not hasattr(driver, "add_log_listener"):
        check = watch(driver)
        yield
        return check()

    sources = set()

    def on_notice(_: object, notice: Any) -> None:
        sources.add(notice.server_source_function)

    # asyncpg wants no listener on a connection that goes back to its pool.
    # A closed one must fail in a statement, from which SQLAlchemy learns to discard it.
    if not driver.is_closed():
        driver.add_log_listener(on_notice)
    try:
        yield
    finally:
        # A pool has already taken back a connection that was lost.
        with suppress(Exception):
            driver.remove_log_listener(on_notice)
    if SOURCE in sources:
        raise Unconfirmed
