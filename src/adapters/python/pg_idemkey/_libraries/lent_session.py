"""An application's SQLAlchemy session, in a transaction that its commit() cannot end.

SQLAlchemy has that for a session which joins a connection's open transaction: each
transaction of the session is then a savepoint.  A session can join only while it has no
transaction, so there are two cases.

If the application's session is still unused, it joins a connection of ours.  All code
that holds the session is then inside the request's transaction.

Otherwise we keep its transaction, which may have settings such as the tenant.  The
handler gets a second session, which joins that transaction and takes over the first
one's objects.
"""

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from typing import Any, TypeVar

from sqlalchemy import Engine, event

from .._coroutines import finish
from .._database import SIMULATE_COMMIT, test_connections
from .sqlalchemy import WRITE, SqlalchemyConnection, SqlalchemySession

T = TypeVar("T")


def commit(session: Any) -> None:
    """Commits without expiring objects, which async code could not load again."""
    expires, session.expire_on_commit = session.expire_on_commit, False
    try:
        session.commit()
    finally:
        session.expire_on_commit = expires


def move_objects(source: Any, target: Any) -> None:
    objects = list(source)
    source.expunge_all()
    target.add_all(objects)


@contextmanager
def listening(session: Any, name: str, listener: Callable[..., None]) -> Iterator[None]:
    event.listen(session, name, listener)
    try:
        yield
    finally:
        event.remove(session, name, listener)


def refuse_commit(session: Any) -> None:
    raise RuntimeError(
        "this session was in use before the route's dependencies ran, so only the"
        " session that the handler receives may commit: pass that one on, or move the"
        " first statements to a listener for the session's event after_begin"
    )


class LentSession(SqlalchemySession):
    """`db` is the session that the handler gets, and `owner` the application's."""

    def __init__(self, db: Any, is_async: bool) -> None:
        super().__init__(db, is_async)
        self.owner, self.connection = self.sync, self.sync.bind
        self.undo = ExitStack()
        # Might the dependencies have written, in a transaction that is not a test's?
        self.may_have_written = False

    async def _run(self, step: Callable[..., T], *arguments: Any) -> T:
        """Calls a step that uses SQLAlchemy's sync API."""
        if not self.is_async:
            return step(*arguments)
        result: T = await self.db.run_sync(lambda _: step(*arguments))
        return result

    @asynccontextmanager
    async def lent(self) -> AsyncIterator[None]:
        await self._run(self._connect)
        try:
            yield
        finally:
            await self._run(self.undo.close)

    def _connect(self) -> None:
        engine = self.owner.get_bind(clause=WRITE)
        self.is_shared = isinstance(engine, Engine) and not self.owner.in_transaction()
        if not self.is_shared:
            self.connection = self.owner.connection({"clause": WRITE})
            self.may_have_written = isinstance(engine, Engine)
            return
        self.connection = self.undo.enter_context(engine.connect())
        self.connection.begin()
        self._join(self.owner)
        self.undo.callback(self._keep_commits)

    def _keep_commits(self) -> None:
        """If no handler has run, commits what the dependencies have committed."""
        self.owner.rollback()
        if not self.connection.invalidated:
            self.connection.commit()

    def _join(self, session: Any) -> None:
        """Puts the session in our connection's transaction, until the loan ends."""

        def check_connection(_: Any, __: Any, connection: Any) -> None:
            ours = self.connection
            self.may_have_written |= self.is_shared
            if connection is not ours and connection.engine.pool is ours.engine.pool:
                raise RuntimeError(
                    "the session's binds or get_bind() chose a connection outside"
                    " the request's transaction: give it one bind for this database"
                )

        joined = {"bind": self.connection, "join_transaction_mode": "create_savepoint"}
        for name, value in joined.items():
            self.undo.callback(setattr, session, name, getattr(session, name))
            setattr(session, name, value)
        self.undo.enter_context(listening(session, "after_begin", check_connection))

    def _make_second_session(self) -> None:
        owner = self.owner
        owner.flush()
        self.connection = owner.connection({"clause": WRITE})
        self.db = type(self.db)(
            autoflush=owner.autoflush,
            expire_on_commit=owner.expire_on_commit,
            info=owner.info,
            close_resets_only=False,
            **({"sync_session_class": type(owner)} if self.is_async else {}),
        )
        self.undo.callback(self.sync.close)
        self._join(self.sync)
        move_objects(owner, self.sync)
        self.undo.callback(move_objects, self.sync, owner)

    def _commit(self) -> None:
        if self.is_shared:
            self.connection.commit()
            return
        commit(self.owner)
        if self.connection in test_connections:
            self.connection.exec_driver_sql(SIMULATE_COMMIT)

    def _roll_back(self) -> None:
        with ExitStack() as steps:
            steps.callback((self.connection if self.is_shared else self.owner).rollback)
            steps.callback(self.sync.rollback)

    @asynccontextmanager
    async def begin(self) -> AsyncIterator[None]:
        try:
            if self.is_shared:
                yield
            else:
                await self._run(self._make_second_session)
                with listening(self.owner, "before_commit", refuse_commit):
                    yield
            await self._run(self._commit)
        except BaseException:
            await self._run(self._roll_back)
            raise

    async def flush(self) -> None:
        """Also ends the session's savepoint, so that none spans a statement of ours."""
        await self._run(commit, self.sync)
        await self._run(self.owner.flush)

    async def undo_earlier_writes(self) -> None:
        if self.may_have_written:
            await self.send("ROLLBACK AND CHAIN", ())
            # A replay's commit must still wait until the saved result is durable.
            await self.send("SELECT idemkey.await_standby()", ())

    async def send(self, sql: str, values: Sequence[object]) -> Sequence[Any]:
        connection = SqlalchemyConnection(self.connection)
        return await self._run(lambda: finish(connection.send(sql, values)))

    async def driver(self) -> Any:
        return self.connection.connection.driver_connection

    async def in_test(self) -> bool:
        return False

    async def is_nested(self) -> bool:
        connection = self.connection
        return connection.in_transaction() and connection not in test_connections
