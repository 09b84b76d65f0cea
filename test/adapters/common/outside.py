"""What the Python applications do outside the database.  See ../README.md."""

import json
import os
import signal
from dataclasses import asdict

from pg_idemkey import Failed, RetryLater, on_event


def step(name):
    if os.environ.get("DIE_AT") == name:
        os.killpg(0, signal.SIGKILL)


def log_event(event):
    with open(os.environ["EVENTS"], "a") as events:
        print(json.dumps(asdict(event)), file=events)
    raise RuntimeError("a bug in the callback")


def call_provider(attempt):
    item = attempt.request["item"]
    step("before the call")
    if item == "declined":
        raise Failed("declined")
    if item == "busy" and attempt.number == 1:
        raise RetryLater("busy", 0)
    with open(os.environ["CHARGES"], "a") as charges:
        print(attempt.downstream_key, file=charges)
    if item == "timeout":
        raise TimeoutError("timed out\0")
    step("after the call")
    return {"charge": "ch_1", "note": "\0\ud800" if item == "binary" else ""}


if os.environ.get("EVENTS"):
    on_event(log_event)
