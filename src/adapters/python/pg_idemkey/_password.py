"""Requests that have a password, of which the ledger must not keep a fast hash."""

import hashlib
import json
import re

# The name of a password, as a JSON member, a form field, an argument or an XML tag
PASSWORD = re.compile(
    r"""(?: (?:passw|passphrase|passcode|pwd) [\w-]{0,30}
          | (?: pass(?<![a-z_-]pass) | pw(?<![a-z]pw) | pin(?<![a-z]pin) | secret
              | (?:new|old|current|confirm|user) [_-]? (?:pass|pw|pin) ) \d? )
        (?: \] | %5d )? (?: \\{0,7}["'] )? [ ]? [:=>\r]""",
    re.VERBOSE | re.ASCII,
)


def has_password(text: str) -> bool:
    """Does the text of a request seem to have a password in it?"""
    text = text.lower()
    may_match = any(word in text for word in ("pass", "pw", "pin", "secret"))
    return may_match and PASSWORD.search(text) is not None


def slow_digest(request: str, scope: str, key: str) -> str:
    """Returns JSON to compare in place of the request's.

    The salt has only the key's letters and digits, which are the same however a header
    spells the key.
    """
    canonical = json.dumps(json.loads(request), sort_keys=True)
    letters = re.sub(r"(?s);.*|[^a-z0-9]", "", key.lower())
    salt = f"{letters}:{scope}".encode()
    digest = hashlib.scrypt(
        canonical.encode(), salt=salt, n=2**14, r=8, p=2, dklen=32
    )
    return json.dumps({"scrypt": digest.hex()})
