"""What the Python applications do outside the database.  See ../README.md."""

import json
import os
import signal
import time
from dataclasses import asdict

from pg_idemkey import Failed, RetryLater, on_event


def step(name):
    if os.environ.get("DIE_AT") == name:
        os.killpg(0, signal.SIGKILL)


def log_event(event):
    with open(os.environ["EVENTS"], "a") as events:
        print(json.dumps(asdict(event)), file=events)
    raise RuntimeError("a bug in the callback")


def begin_call(attempt):
    item = attempt.request["item"]
    step("before the call")
    if item == "declined":
        raise Failed("declined")
    if item == "busy" and attempt.number == 1:
        raise RetryLater("busy", 0)
    if item == "down":
        raise RetryLater("down", attempt.request.get("delay"))
    with open(os.environ["CHARGES"], "a") as charges:
        print(attempt.downstream_key, file=charges)


def is_held(attempt):
    is_open = os.path.exists(os.environ["CHARGES"] + ".open")
    return attempt.request.get("held") and not is_open


def end_call(attempt):
    item = attempt.request["item"]
    if item == "timeout":
        raise TimeoutError("timed out\0") from OSError("no route")
    if item == "returned":
        return Failed("declined")
    step("after the call")
    result = {"charge": "ch_1", "note": attempt.request.get("note")}
    notes = {"binary": "\0\ud800", "cyclic": result}
    result["note"] = (
        "x" * 17_000_000 if item == "huge" else notes.get(item, result["note"])
    )
    return result


def call_provider(attempt):
    begin_call(attempt)
    while is_held(attempt):
        time.sleep(0.01)
    return end_call(attempt)


if os.environ.get("EVENTS"):
    on_event(log_event)
