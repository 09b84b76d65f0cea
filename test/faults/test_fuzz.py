"""What we parse ourselves is given damaged copies of the suites' own cases.

It may refuse one, but must not crash, hang, or raise an internal error.  Keys
are also held against the rules in docs/keys.md.
"""

import json
import random
import re
from pathlib import Path

import psycopg
import pytest

from cluster import PATIENCE_SECONDS

TESTS = Path(__file__).parents[1]

UUID = re.compile(rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
KEY = re.compile(rb"(?! )[ -~]{1,255}(?<! )")
QUOTED = re.compile(rb'"((?:[^"\\]|\\["\\])*)"')

KEYS = [b"k", b"order-17", b"x" * 255, b"0190C5A4-7b1e-7c3d-9f2a-5e8d4b6a1c07"]
HEADERS = [*KEYS, *(b' "%b"\t' % key for key in KEYS), rb'"a\"b\\"', b"null"]
KEY_PARTS = [bytes([byte]) for byte in b' \t\n"\\-0aF~\x7f\x01\x00\xff'] + [b"x" * 250]

SQL_PARTS = """; ( ) [ ] , ' E' U&' " $$ $a$ $1 /* */ -- \\ \\g \\if \\. : :' ${ } {{ é
    % %1$I || := << >> .. END BEGIN ATOMIC DECLARE CASE WHEN THEN IF ELSIF LOOP FOR
    IN EXECUTE INTO USING EXCEPTION RETURN DO format( NULL""".split()
SQL_PARTS += ["\n", "\r", "\n-- +goose StatementBegin\n", "\n--changeset a:1\n"]


def mutants(cases, parts, size):
    """Mutates the samples, by cutting out or replacing a few stretches of each."""
    chance = random.Random(size.seed)
    for _ in range(size.calls // 5):
        mutant = chance.choice(cases)
        for _ in range(chance.randint(1, 3)):
            other = chance.choice([mutant, chance.choice(cases)])
            stretch = other[chance.randint(0, len(other)) :][: chance.randint(1, 60)]
            piece = chance.choice([mutant[:0], chance.choice(parts), stretch])
            start = chance.randint(0, len(mutant))
            end = start + chance.choice([0, 0, 1, 1, 2, 5, 30, len(mutant)])
            mutant = mutant[:start] + piece + mutant[end:]
        yield mutant


@pytest.fixture
def session(shop):
    return shop.connect(statement_timeout=f"{PATIENCE_SECONDS}s")


def printed(session, query, value, binary=False):
    """The key that the server makes of these bytes, or None if it refuses."""
    result = session.pgconn.exec_params(query, [value], param_formats=[int(binary)])
    if result.status == psycopg.pq.ExecStatus.TUPLES_OK:
        return result.get_value(0, 0)
    state = result.error_field(psycopg.pq.DiagnosticField.SQLSTATE)
    assert state in (b"22P02", b"22001", b"22021"), (value, result.error_message)
    return None


def key_of(text):
    if UUID.fullmatch(text):
        return text.lower()
    return text if KEY.fullmatch(text) else None


def key_of_header(header):
    text = header.strip(b" \t")
    if text.startswith(b'"'):
        quoted = QUOTED.fullmatch(text)
        text = re.sub(rb"\\(.)", rb"\1", quoted[1]) if quoted else b""
    return None if text.lower() in (b"null", b"undefined") else key_of(text)


def test_keys(session, size):
    for key in mutants(KEYS, KEY_PARTS, size):
        assert printed(session, b"SELECT $1::idemkey", key, binary=True) == key_of(key)
        if b"\0" not in key:
            assert printed(session, b"SELECT $1::idemkey", key) == key_of(key)


def test_headers(session, size):
    for header in mutants(HEADERS, KEY_PARTS, size):
        key = printed(session, b"SELECT idemkey.from_header($1)", header, binary=True)
        assert key == key_of_header(header)


def test_saved_results(session, size):
    result = {"a": [1, -2.5, 1e40, None, True], "é": {"at": "2026-01-01", "b": "text"}}
    session.execute(
        "SELECT idemkey.insert('orders', 'a', '{\"number\": 1, \"amount\": 2}')"
    )
    with session.transaction():
        session.execute("SELECT idemkey.claim('op', 'b', '1')")
        session.execute("SELECT idemkey.complete('b', %s)", [json.dumps(result)])
    saved = session.value("SELECT array_agg(result) FROM idemkey.ledger")

    read = 0
    for packed in mutants(saved, [bytes([byte]) for byte in range(256)], size):
        try:
            session.value("SELECT idemkey.unpack(%s)::text", packed)
            read += 1
        except psycopg.Error as error:
            assert error.sqlstate[:2] in ("22", "08") or error.sqlstate == "XX001"
            assert not session.closed, packed
    assert read > 0


def scripts():
    """The migrations of the linter's tests, and the body with every statement"""
    found = []
    for path in sorted(TESTS.glob("sql/lint_*.sql")):
        quoted = re.findall(r"(\$\w*\$)(.+?)\1", path.read_text(), re.DOTALL)
        found += [text for _, text in quoted]
    return found


def bodies():
    whole = (TESTS / "sql/include/body.sql").read_text().split("$body$")[1]
    found = [text for text in scripts() if re.search(r"\bDO \$", text)]
    return found + [f"DO $do${whole}$do$"] * len(found)


@pytest.mark.parametrize("cases", [scripts, bodies])
def test_migrations(session, size, cases):
    query = "SELECT array_agg(line) FROM idemkey.lint(%s)"
    with_findings = 0
    for script in mutants(cases(), SQL_PARTS, size):
        try:
            lines = session.value(query, script) or []
        except psycopg.Error as error:
            pytest.fail(f"{error}\n{script!r}")
        assert all(0 < n <= len(re.split(r"\r\n?|\n", script)) for n in lines), script
        with_findings += bool(lines)
    assert with_findings > size.calls // 20
