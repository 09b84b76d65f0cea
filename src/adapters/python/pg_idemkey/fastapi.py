"""A class of FastAPI routes that run once for each Idempotency-Key.

A route's handler is the only public place that sees the response as it will be sent,
while the dependencies are still open.  So the transaction ends there.  The key is
claimed in a wrapper of the endpoint, after every dependency has passed.
"""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import wraps
from threading import Lock
from typing import Annotated, Any, TypeVar, get_args

from anyio import CancelScope, CapacityLimiter, to_thread
from fastapi import Depends, Header, Request, Response, params
from fastapi.encoders import jsonable_encoder
from fastapi.routing import APIRoute

from . import _exchange as exchange
from ._coroutines import finish, resolved
from ._database import Database
from ._libraries import lender, loan
from ._starlette import buffered, content_of, path_of
from .claim import Call, Claim

__all__ = ["idempotent"]

T = TypeVar("T")

# Our name in a request's ASGI scope, among an endpoint's parameters, and on its wrapper
KEYED = "pg_idemkey_keyed"

# The id() of each session or connection that a request is using
borrowed: set[int] = set()


class Keyed:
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


def dependency(given: Any) -> Any:
    """Returns the Depends for a dependency, or for a plain function of the request."""
    for each in given, *get_args(given):
        if isinstance(each, params.Depends):
            return each
    if lender(given) or not callable(given):
        raise TypeError(f"expected a dependency, such as get_session, not {given!r}")

    # FastAPI would fill a parameter that has no annotation from the client's query.
    parameters = inspect.signature(given).parameters.values()
    if all(
        each.annotation is not each.empty or each.default is not each.empty
        for each in parameters
    ):
        return Depends(given)

    async def of_request(request: Request) -> Any:
        return await resolved(given(request))

    return Depends(of_request)


def wrapped(endpoint: Callable[..., Any], prepare: Any) -> Callable[..., Any]:
    """Returns the endpoint behind a claim.  `prepare` is its last dependency."""
    if inspect.isgeneratorfunction(endpoint) or inspect.isasyncgenfunction(endpoint):
        raise TypeError(f"{endpoint.__name__} yields: return a StreamingResponse")
    is_async = inspect.iscoroutinefunction(inspect.unwrap(endpoint))
    is_async = is_async or inspect.iscoroutinefunction(endpoint)

    def keyed_of(arguments: dict[str, Any]) -> Keyed | None:
        keyed: Keyed | None = arguments.pop(KEYED)
        # A sync session's wait for a row lock would block the loop that must commit.
        if keyed and keyed.connection and keyed.connection.is_async != is_async:
            raise TypeError(
                f"declare {endpoint.__name__} with"
                f" {'def' if is_async else 'async def'}, to match its session"
            )
        return keyed

    @wraps(endpoint)
    async def async_endpoint(**arguments: Any) -> Any:
        keyed = keyed_of(arguments)
        replay = keyed and await keyed.begin(arguments)
        return replay or await resolved(endpoint(**arguments))

    @wraps(endpoint)
    def sync_endpoint(**arguments: Any) -> Any:
        if not (keyed := keyed_of(arguments)):
            return endpoint(**arguments)
        with keyed.in_use:
            return finish(keyed.begin(arguments)) or endpoint(**arguments)

    signature, by_name = inspect.signature(endpoint), inspect.Parameter.KEYWORD_ONLY
    parameters = [each.replace(kind=by_name) for each in signature.parameters.values()]
    parameters.append(inspect.Parameter(KEYED, by_name, default=Depends(prepare)))
    wrapper = async_endpoint if is_async else sync_endpoint
    vars(wrapper).update(
        {"__signature__": signature.replace(parameters=parameters), KEYED: True}
    )
    return wrapper


def idempotent(
    db: Any,
    *,
    scope: Any,
    operation: str = "http",
    headers: Iterable[str] = (),
    identity: Any = None,
    wait: bool = False,
    required: bool = True,
) -> type[APIRoute]:
    """Returns a router's `route_class`, whose routes claim their key or replay it.

    `db` is the dependency that gives handlers their session or connection.  `scope`
    gives the authenticated user's id, and `identity` what to compare in place of the
    body.  Each is a dependency, or a lambda of the request.  `headers` are saved
    besides the usual ones.  Unless a key is `required`, a request without one runs and
    is not recorded.
    """
    options = exchange.Options(operation, tuple(headers), wait, required)
    session, tenant = dependency(db), dependency(scope)
    chosen = dependency(identity or (lambda request: None))

    async def borrow(request: Request, db: Any = session) -> None:
        if keyed := request.scope.get(KEYED):
            overrides = getattr(request.app, "dependency_overrides", ())
            await keyed.borrow(db, is_in_test=session.dependency in overrides)

    async def prepare(
        request: Request,
        scope: Any = tenant,
        content: Any = chosen,
        key: Annotated[str | None, Header(alias="Idempotency-Key")] = None,
    ) -> Keyed | None:
        if keyed := request.scope.get(KEYED):
            digest = exchange.Digest()
            if key is not None:
                digest = exchange.digest(
                    await content_of(request)
                    if content is None
                    else jsonable_encoder(content)
                )
            keyed.call = options.call(
                keyed.connection, key, scope, request.method, path_of(request), digest
            )
        return keyed

    class IdempotentRoute(APIRoute):
        def __init__(self, path: str, endpoint: Any, **settings: Any) -> None:
            methods = {name.upper() for name in settings.get("methods") or ()}
            if methods - set(exchange.SAFE_METHODS):
                # FastAPI 0.136 makes a route again when its router is included.
                if not hasattr(endpoint, KEYED):
                    endpoint = wrapped(endpoint, prepare)
                others = settings.get("dependencies") or ()
                settings["dependencies"] = [Depends(borrow), *others]
            super().__init__(path, endpoint, **settings)

        def get_route_handler(self) -> Callable[..., Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def serve(request: Request) -> Response:
                if request.method in exchange.SAFE_METHODS:
                    return await handle(request)
                keyed = request.scope[KEYED] = Keyed(request, options)
                response = await keyed.answer(handle)
                exchange.expose(response.headers)
                return response

            return serve

    return IdempotentRoute
