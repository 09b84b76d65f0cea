"""The portable edition's install script, which this package carries."""

from collections.abc import Coroutine
from importlib.resources import files
from typing import Any, overload

from ._coroutines import Asynchronous
from ._libraries import connected, result_for


def text() -> str:
    return (files("pg_idemkey") / "sql" / "install.sql").read_text(encoding="utf-8")


@overload
def install(db: Asynchronous) -> Coroutine[Any, Any, None]:
    ...


@overload
def install(db: Any) -> None:
    ...


def install(db: Any) -> Any:
    """Installs or upgrades the portable edition, unless the extension is there.

    Several processes may call it at once.  Await it if `db` is async.
    """

    async def run() -> None:
        async with connected(db) as connection, connection.transaction():
            await connection.send(text(), ())

    return result_for(db, run())
