"""JSON that loses nothing on its way through jsonb."""

import json
import re
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

# jsonb has no U+0000 and no unpaired surrogate.  A string with one is stored after this
# prefix, with each such character, and each "%", as "%" and four hexadecimal digits.
ESCAPED = "idemkey-escaped:"

STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')


def map_strings(text: str, change: Callable[[str], str]) -> str:
    """Replaces each string of a JSON text, whether a name or a value."""
    return STRING.sub(lambda token: json.dumps(change(json.loads(token[0]))), text)


def escape(text: str) -> str:
    if not re.search("[\0\ud800-\udfff]", text) and not text.startswith(ESCAPED):
        return text
    return ESCAPED + re.sub("[\0\ud800-\udfff%]", lambda c: f"%{ord(c[0]):04x}", text)


def unescape(text: str) -> str:
    if not text.startswith(ESCAPED):
        return text
    escaped = text.removeprefix(ESCAPED)
    return re.sub("%([0-9a-f]{4})", lambda code: chr(int(code[1], 16)), escaped)


def as_string(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal | UUID | BaseException):
        return str(value)
    raise TypeError(f"{type(value).__name__} cannot be saved as JSON")


def to_json(value: Any) -> str:
    """Returns JSON that jsonb accepts.  Amounts, ids, times and errors are strings."""
    text = json.dumps(value, default=as_string, allow_nan=False)
    if "\\u0000" in text or "\\ud" in text or ESCAPED in text:
        return map_strings(text, escape)
    return text


def fraction(literal: str) -> float | Decimal:
    """Returns a float, unless that would lose digits."""
    rounded, exact = float(literal), Decimal(literal)
    return rounded if Decimal(repr(rounded)) == exact else exact


def from_json(text: str | None) -> Any:
    """Reads what to_json(), or any other client, has stored."""
    if text is None:
        return None
    if ESCAPED in text:
        text = map_strings(text, unescape)
    return json.loads(text, parse_float=fraction)
