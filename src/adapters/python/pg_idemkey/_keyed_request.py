"""The transaction of one request to a keyed route of FastAPI."""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from threading import Lock
from typing import Any, TypeVar

from anyio import CancelScope, CapacityLimiter, to_thread
from fastapi import Request, Response

from . import _exchange as exchange
from ._coroutines import finish
from ._database import Database
from ._libraries import loan
from ._starlette import buffered
from .claim import Call, Claim

T = TypeVar("T")

# The id() of each session or connection that a request is using
borrowed: set[int] = set()


class KeyedRequest:
    """One request, from its first dependency to its commit"""

    def __init__(self, request: Request, options: exchange.Options) -> None:
        self.request, self.options = request, options
        self.connection: Database | None = None
        self.call: Call | None = None
        self.claim: Claim | None = None
        # Ends the claim's transaction, and then the loan of the application's session.
        self.blocks = AsyncExitStack()
        # A sync handler holds this, since its thread outlives a cancelled request.
        self.in_use = Lock()

    async def run(self, step: Coroutine[Any, Any, T]) -> T:
        """Runs a step that uses the connection, in a thread if that is sync."""
        if self.connection is None or self.connection.is_async:
            return await step

        def run_alone() -> T:
            with self.in_use:
                return finish(step)

        # FastAPI's own threads may all be waiting for the connection that we hold.
        return await to_thread.run_sync(run_alone, limiter=CapacityLimiter(1))

    async def borrow(self, db: Any, is_in_test: bool) -> None:
        """Takes the application's session, before its other dependencies use that."""
        if id(db) in borrowed:
            raise RuntimeError(
                "another request is using this session or connection:"
                " have the dependency yield one for each request"
            )
        self.db, self.connection = db, loan(db)
        borrowed.add(id(db))
        self.blocks.callback(borrowed.remove, id(db))
        await self.run(self.blocks.enter_async_context(self._lent(is_in_test)))

    @asynccontextmanager
    async def _lent(self, is_in_test: bool) -> AsyncIterator[None]:
        """Only a test's transaction may stay open around the claim's."""
        assert self.connection
        async with self.connection.lent():
            yield
            if self.claim and not is_in_test and await self.connection.is_nested():
                raise RuntimeError(
                    "the dependency's transaction would commit after the response:"
                    " yield a connection that is in no transaction block"
                )

    async def begin(self, arguments: dict[str, Any]) -> Response | None:
        """Claims the key, and returns a replay or puts our session in the arguments."""
        call, self.call = self.call, None
        if call is None:
            raise RuntimeError("the request was cancelled")
        sessions = [
            each for each in arguments.values() if isinstance(each, type(self.db))
        ]
        if sessions and self.db not in sessions:
            raise TypeError(
                "the handler's session is not the one that idempotent() was given:"
                " pass the same dependency, or the same Depends(...) or Annotated[...]"
            )
        self.claim = await self.blocks.enter_async_context(call.run())
        if self.claim.replayed:
            return response_of(exchange.replay_of(self.claim.result))
        for name, value in arguments.items():
            arguments[name] = call.connection.db if value is self.db else value
        return None

    async def answer(
        self, handle: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        """Runs FastAPI's handler of the route, and returns what is safe to send."""
        response = None
        try:
            async with self:
                response = await handle(self.request)
                if self.claim and self.claim.replayed:
                    response.background = None
                elif self.claim:
                    response = await buffered(self.request, response)
                    if exchange.is_failure(response.status_code):
                        raise exchange.Unsaved
                    self.claim.result = self.options.saved_form(
                        response.status_code, response.headers, bytes(response.body)
                    )
            assert response is not None
            return response
        except Exception as error:
            if response and response.status_code >= 400 and self.connection:
                if exchange.undid_handler(self.connection, error):
                    response.background = None
                    return response
            if refusal := exchange.refusal_of(error):
                return response_of(refusal)
            raise

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *failure: Any) -> None:
        self.call = None
        with CancelScope(shield=True):
            await self.run(self.blocks.__aexit__(*failure))


def response_of(reply: exchange.Reply) -> Response:
    return Response(reply.body, reply.status, reply.headers)
