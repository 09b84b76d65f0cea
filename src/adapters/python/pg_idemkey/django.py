"""A decorator that runs a Django view once for each Idempotency-Key."""

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from functools import wraps
from inspect import isawaitable, iscoroutinefunction
from typing import Any, TypeVar, cast

from django.core.files import File
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.transaction import TransactionManagementError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.datastructures import MultiValueDict

from ._password import has_password
from ._rendering import rendered, rest_view
from .claim import Name, claimed
from .http import problem, sqlstate

__all__ = ["idempotent"]

View = TypeVar("View", bound=Callable[..., Any])

KEYED = "pg_idemkey.keyed"
SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "TRACE")
# These ask the client to try again, as a 5xx does, so they must not use up its key.
TRY_AGAIN = (408, 425, 429)
FORMS = ("multipart/form-data", "application/x-www-form-urlencoded")
SAVED_HEADERS = (
    "Content-Disposition",
    "Content-Encoding",
    "Content-Language",
    "Content-Type",
    "ETag",
    "Location",
)


class Unsaved(Exception):
    """Rolls back the transaction of a view whose answer is not to be saved."""


def idempotent(
    *,
    scope: Callable[[HttpRequest], Name | None],
    operation: str = "http",
    headers: Iterable[str] = (),
    identity: Callable[[HttpRequest], Any] | None = None,
    wait: bool = False,
    using: str = DEFAULT_DB_ALIAS,
) -> Callable[[View], View]:
    """Runs the view in one transaction with a claim of its key, or replays it.

    `scope` gives the authenticated user.  `headers` are saved besides the usual
    ones.  `identity` gives what to compare in place of the request's body.
    """
    saved_headers = (*SAVED_HEADERS, *headers)

    def respond(request: HttpRequest, view: Callable[[], Any]) -> HttpResponse:
        key = request.headers.get("Idempotency-Key")
        body, is_secret = digest((identity or content_of)(request))
        call = {"method": request.method, "path": request.get_full_path(), "body": body}
        tenant, response = scope(request), None
        try:
            with claimed(
                *(connections[using], operation, key, call, tenant, wait),
                from_header=True,
                is_secret=is_secret,
            ) as claim:
                if claim.replayed:
                    return replay_of(claim.result)
                response = rendered(request, view())
                if is_failure(response):
                    raise Unsaved
                claim.result = saved_form(response, saved_headers)
            return response
        except Exception as error:
            if response and response.status_code >= 400 and undid_view(error):
                return response
            if document := problem(error):
                return refusal(document)
            raise

    def decorate(view: View) -> View:
        if iscoroutinefunction(view):
            raise TypeError("Django has no transactions in an async view")

        @wraps(view)
        def keyed_view(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            # One decorated method may call another, as partial_update() calls update().
            if request.method in SAFE_METHODS or request.META.get(KEYED):
                return view(request, *args, **kwargs)
            request.META[KEYED] = True
            return respond(request, lambda: view(request, *args, **kwargs))

        return cast(View, keyed_view)

    return decorate


def is_failure(response: HttpResponse) -> bool:
    """Django REST framework marks a response that it has made of an exception."""
    status, raised = response.status_code, getattr(response, "exception", False)
    return bool(status >= 500 or status in TRY_AGAIN or (raised and status >= 400))


def undid_view(error: Exception) -> bool:
    """Did the view ask for the rollback, or cause it with an error that it caught?"""
    broken = isinstance(error, TransactionManagementError) or sqlstate(error) == "25P02"
    return broken or isinstance(error, Unsaved)


def content_of(request: HttpRequest) -> Any:
    """Returns the body, without what a client may change when it encodes it again."""
    if rest_view(request):
        return with_all_values(request.data)
    if request.method == "POST" and request.content_type in FORMS:
        return [with_all_values(request.POST), with_all_values(request.FILES)]
    if request.content_type.endswith("json"):
        with suppress(ValueError, ArithmeticError, RecursionError):
            return json.loads(request.body, parse_float=Decimal)
    boundary = request.content_params.get("boundary", "")
    return request.body.replace(boundary.encode(), b"")


def with_all_values(data: Any) -> Any:
    """A form's CSRF token changes each time that the form is rendered."""
    if not isinstance(data, MultiValueDict):
        return data
    return {name: each for name, each in data.lists() if name != "csrfmiddlewaretoken"}


def digest(content: Any) -> tuple[str, bool]:
    """Returns a fast hash of the content, and whether that seems to have a password."""
    texts = []

    def hashed(data: bytes) -> list[str]:
        return ["bytes", hashlib.sha256(data).hexdigest()]

    def as_json(value: Any) -> Any:
        if isinstance(value, File):
            chunks = [hashed(chunk) for chunk in value.chunks()]
            value.seek(0)
            return [value.name, chunks]
        if isinstance(value, bytes):
            texts.append(value.decode("latin-1"))
            return hashed(value)
        if isawaitable(value):
            raise TypeError("identity must not be async")
        return [type(value).__name__, str(value)]

    text = json.dumps(content, sort_keys=True, default=as_json)
    is_secret = any(map(has_password, [text, *texts]))
    return hashlib.sha256(text.encode()).hexdigest(), is_secret


def saved_form(response: HttpResponse, headers: Iterable[str]) -> dict[str, Any]:
    body = response.getvalue()
    if response.streaming:
        response.streaming_content = [body]
    return {
        "status": response.status_code,
        "headers": {name: response[name] for name in headers if name in response},
        "body": b64encode(body).decode(),
    }


def replay_of(saved: dict[str, Any]) -> HttpResponse:
    response = HttpResponse(b64decode(saved["body"]), status=saved["status"])
    del response["Content-Type"]
    for name, value in {**saved["headers"], "Idempotent-Replayed": "true"}.items():
        response[name] = value
    return response


def refusal(document: dict[str, Any]) -> HttpResponse:
    response = JsonResponse(
        document, status=document["status"], content_type="application/problem+json"
    )
    if document["code"] == "IK002" or document["status"] == 503:
        response["Retry-After"] = "1"
    return response
