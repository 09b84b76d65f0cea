"""Rendering a response of Django's inside the view's transaction, so it can be saved.

Django renders a TemplateResponse, or a Response of Django REST framework, only after
the view has returned, and first passes it to each process_template_response().
"""

from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import cache
from inspect import iscoroutinefunction
from typing import Any

from asgiref.sync import async_to_sync
from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse
from django.utils.module_loading import import_string

HOOK = "process_template_response"


def rest_view(request: HttpRequest) -> Any:
    """Returns the view if the request is one of Django REST framework, else None."""
    return getattr(request, "parser_context", {}).get("view")


def no_view(request: HttpRequest) -> HttpResponse:
    raise RuntimeError("this middleware was made only for its template hook")


@cache
def hooks_of(middleware: tuple[str, ...]) -> list[Callable[..., Any]]:
    """Returns the hooks in the order in which Django calls them."""
    hooks = []
    for factory in map(import_string, reversed(middleware)):
        if isinstance(factory, type) and not hasattr(factory, HOOK):
            continue
        with suppress(MiddlewareNotUsed):
            if hook := getattr(factory(no_view), HOOK, None):
                hooks.append(async_to_sync(hook) if iscoroutinefunction(hook) else hook)
    return hooks


def rendered(request: HttpRequest, response: Any) -> HttpResponse:
    """Finishes a response whose body Django would make only after the commit."""
    if response is None:
        raise ValueError("the view returned None instead of a response")
    if view := rest_view(request):
        response = view.finalize_response(request, response)
    if not callable(getattr(response, "render", None)):
        return response

    hooks = hooks_of(tuple(settings.MIDDLEWARE or ()))
    for hook in hooks:
        response = hook(request, response)
    response = response.render()
    # Django calls the hooks, again, for any response whose render is callable.
    if hooks:
        response.render = None
    return response


def body_of(response: Any) -> bytes:
    """Returns the whole body, and puts it back in place of a stream."""
    if not response.streaming:
        return bytes(response.content)

    async def read() -> list[bytes]:
        return [chunk async for chunk in response]

    async def again() -> AsyncIterator[bytes]:
        yield body

    body = b"".join(async_to_sync(read)() if response.is_async else response)
    response.streaming_content = again() if response.is_async else [body]
    return body
