import json
import os
import signal
from contextlib import suppress
from dataclasses import asdict

from django.db import DatabaseError, models

from pg_idemkey import Effect, Failed, RetryLater, on_event


class Order(models.Model):
    id = models.AutoField(primary_key=True)
    owner = models.TextField()
    item = models.TextField()
    paid = models.IntegerField(default=0)

    class Meta:
        db_table = "orders"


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


def mark_paid(db, attempt, result):
    Order.objects.filter(id=attempt.request["order"]).update(paid=models.F("paid") + 1)
    if attempt.request["item"] == "unsaved":
        raise RuntimeError("a bug")
    if attempt.request["item"] == "caught":
        with suppress(DatabaseError):
            db.cursor().execute("SELECT 1 / 0")
    step("before the report commits")


def mark_declined(db, attempt, error):
    Order.objects.filter(id=attempt.request["order"]).update(paid=-1)


charge = Effect("charge", call_provider, mark_paid, mark_declined)
if os.environ.get("EVENTS"):
    on_event(log_event)
