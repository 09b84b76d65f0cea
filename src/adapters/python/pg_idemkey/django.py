"""A decorator that runs a Django view once for each Idempotency-Key."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import wraps
from inspect import isawaitable
from typing import Any, TypeVar, cast

from asgiref.sync import async_to_sync, iscoroutinefunction, sync_to_async
from django.core.files import File
from django.db import DEFAULT_DB_ALIAS, connections
from django.http import HttpRequest, HttpResponse
from django.utils.datastructures import MultiValueDict

from . import _exchange as exchange
from ._coroutines import Block, resolved
from ._libraries import database
from ._rendering import body_of, rendered, rest_view
from .claim import Name

__all__ = ["idempotent"]

View = TypeVar("View", bound=Callable[..., Any])

KEYED = "pg_idemkey.keyed"
FORMS = ("multipart/form-data", "application/x-www-form-urlencoded")


def idempotent(
    *,
    scope: Callable[[HttpRequest], Name | None | Awaitable[Name | None]],
    operation: str = "http",
    headers: Iterable[str] = (),
    identity: Callable[[HttpRequest], Any] | None = None,
    wait: bool = False,
    required: bool = True,
    using: str = DEFAULT_DB_ALIAS,
) -> Callable[[View], View]:
    """Runs the view in one transaction with a claim of its key, or replays it.

    `scope` gives the authenticated user.  `headers` are saved besides the usual
    ones.  `identity` gives what to compare in place of the request's body.  Unless a
    key is `required`, a request without one runs and is not recorded.
    """
    options = exchange.Options(operation, tuple(headers), wait, required)

    def answer(request: HttpRequest, view: Callable[[], Any]) -> HttpResponse:
        key, content = request.headers.get("Idempotency-Key"), exchange.Digest()
        if key is not None:
            content = exchange.digest(awaited((identity or content_of)(request)), file)
        connection, response = database(connections[using]), None
        call = options.call(
            *(connection, key, awaited(scope(request))),
            *(request.method, request.get_full_path(), content),
        )
        try:
            with Block(call.run(), is_async=False) as claim:
                if claim.replayed:
                    return response_of(exchange.replay_of(claim.result))
                response = rendered(request, awaited(view()))
                if is_failure(response):
                    raise exchange.Unsaved
                claim.result = options.saved_form(
                    response.status_code, response.headers, body_of(response)
                )
            return response
        except Exception as error:
            if response and response.status_code >= 400:
                if exchange.undid_handler(connection, error):
                    return response
            if refusal := exchange.refusal_of(error):
                return response_of(refusal)
            raise

    def respond(request: HttpRequest, view: Callable[[], Any]) -> HttpResponse:
        response = answer(request, view)
        exchange.expose(response.headers)
        return response

    def decorate(view: View) -> View:
        @wraps(view)
        def sync_view(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            if passes_through(request):
                return view(request, *args, **kwargs)
            return respond(request, lambda: view(request, *args, **kwargs))

        # Django's transactions are sync.  So ours stays in the request's thread, which
        # is where Django runs an async view's queries too.
        @wraps(view)
        async def async_view(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            if passes_through(request):
                return await view(request, *args, **kwargs)
            return await uncancelled(
                sync_to_async(respond)(request, lambda: view(request, *args, **kwargs))
            )

        return cast(View, async_view if iscoroutinefunction(view) else sync_view)

    return decorate


def passes_through(request: HttpRequest) -> bool:
    """One decorated method may call another, as partial_update() calls update()."""
    if request.method in exchange.SAFE_METHODS or request.META.get(KEYED):
        return True
    request.META[KEYED] = True
    return False


def awaited(result: Any) -> Any:
    """Gives the result of a view or option of the application, which may be async."""
    return async_to_sync(resolved)(result) if isawaitable(result) else result


async def uncancelled(work: Awaitable[HttpResponse]) -> HttpResponse:
    """Django cancels an async view whose client has left.  We let the view finish.

    Otherwise a view that takes longer than its client waits would never commit.
    """
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await task
        raise


def is_failure(response: HttpResponse) -> bool:
    """Django REST framework marks a response that it has made of an exception."""
    status, raised = response.status_code, getattr(response, "exception", False)
    return exchange.is_failure(status) or bool(raised and status >= 400)


def content_of(request: HttpRequest) -> Any:
    """Returns the body, without what a client may change when it encodes it again."""
    if rest_view(request):
        return with_all_values(request.data)
    if request.method == "POST" and request.content_type in FORMS:
        return [with_all_values(request.POST), with_all_values(request.FILES)]
    boundary = request.content_params.get("boundary", "")
    return exchange.parsed(request.body, request.content_type, boundary)


def with_all_values(data: Any) -> Any:
    """A form's CSRF token changes each time that the form is rendered."""
    if not isinstance(data, MultiValueDict):
        return data
    return {name: each for name, each in data.lists() if name != "csrfmiddlewaretoken"}


def file(value: Any) -> Any:
    """Returns an upload as its name and digest, or None for any other value."""
    if not isinstance(value, File):
        return None
    chunks = [exchange.hashed(chunk) for chunk in value.chunks()]
    value.seek(0)
    return [value.name, chunks]


def response_of(reply: exchange.Reply) -> HttpResponse:
    response = HttpResponse(reply.body, status=reply.status)
    del response["Content-Type"]
    for name, value in reply.headers.items():
        response[name] = value
    return response
