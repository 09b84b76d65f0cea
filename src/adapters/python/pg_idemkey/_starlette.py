"""Reading a whole request or response of Starlette, on which FastAPI is built."""

import hashlib
from email.message import Message
from typing import Any
from urllib.parse import parse_qs

from anyio import sleep_forever
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import Response

from ._exchange import parsed

CHUNK_BYTES = 2**20


def path_of(request: Request) -> str:
    query = request.scope["query_string"].decode("latin-1")
    return str(request.scope["path"] + (query and f"?{query}"))


async def content_of(request: Request) -> Any:
    """Returns the body, without what a client may change when it encodes it again."""
    try:
        body = await request.body()
    except RuntimeError:
        return await fields_of(request)

    header = Message()
    header["Content-Type"] = request.headers.get("Content-Type", "")
    if header.get_content_type() == "application/x-www-form-urlencoded":
        text = body.decode("latin-1")
        return parse_qs(text, keep_blank_values=True, encoding="latin-1")
    return parsed(body, header.get_content_type(), header.get_boundary(""))


async def fields_of(request: Request) -> dict[str, list[Any]]:
    """Returns the form that used up the body, with a file as its name and digest."""
    fields: dict[str, list[Any]] = {}
    for name, value in (await request.form()).multi_items():
        field = await file(value) if isinstance(value, UploadFile) else value
        fields.setdefault(name, []).append(field)
    if not fields and "form" not in request.headers.get("Content-Type", "").lower():
        raise TypeError(
            "the request's body was read before idempotent() could compare it:"
            " read it with request.body(), or pass identity"
        )
    return fields


async def file(upload: UploadFile) -> list[str | None]:
    digest = hashlib.sha256()
    await upload.seek(0)
    while chunk := await upload.read(CHUNK_BYTES):
        digest.update(chunk)
    await upload.seek(0)
    return [upload.filename, digest.hexdigest()]


async def buffered(request: Request, response: Response) -> Response:
    """Returns the response with its whole body, since a stream may use the session."""
    if hasattr(response, "body"):
        return response
    whole, chunks = Response(background=response.background), []

    async def send(message: Any) -> None:
        if message["type"] == "http.response.start":
            whole.status_code, whole.raw_headers = message["status"], message["headers"]
        chunks.append(message.get("body", b""))

    async def receive() -> Any:
        await sleep_forever()

    response.background = None
    # With no extensions, a file is sent as its bytes and not as its path.
    await response({**request.scope, "extensions": {}}, receive, send)
    whole.body = b"".join(chunks)
    return whole
