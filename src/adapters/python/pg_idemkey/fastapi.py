"""A class of FastAPI routes that run once for each Idempotency-Key.

A route's handler is the only public place that sees the response as it will be sent,
while the dependencies are still open.  So the transaction ends there.  The key is
claimed in a wrapper of the endpoint, after every dependency has passed.
"""

import inspect
from collections.abc import Callable, Coroutine, Iterable
from functools import wraps
from typing import Annotated, Any, get_args

from fastapi import Depends, Header, Request, Response, params
from fastapi.encoders import jsonable_encoder
from fastapi.routing import APIRoute

from . import _exchange as exchange
from ._coroutines import finish, resolved
from ._keyed_request import KeyedRequest
from ._libraries import lender
from ._starlette import content_of, path_of

__all__ = ["idempotent"]

# Our name in a request's ASGI scope, among an endpoint's parameters, and on its wrapper
KEYED = "pg_idemkey_keyed"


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

    def keyed_of(arguments: dict[str, Any]) -> KeyedRequest | None:
        keyed: KeyedRequest | None = arguments.pop(KEYED)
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
    ) -> KeyedRequest | None:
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
        def __init__(self, path: str, endpoint: Any = None, **settings: Any) -> None:
            if endpoint is None:
                raise TypeError(
                    "idempotent() is no decorator: use APIRouter(route_class=...)"
                )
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
                keyed = request.scope[KEYED] = KeyedRequest(request, options)
                response = await keyed.answer(handle)
                exchange.expose(response.headers)
                return response

            return serve

    return IdempotentRoute
