from contextlib import suppress

from django.db import DatabaseError, models, transaction

from outside import call_provider, step
from pg_idemkey import Effect


class Order(models.Model):
    id = models.AutoField(primary_key=True)
    owner = models.TextField()
    item = models.TextField()
    paid = models.IntegerField(default=0)

    class Meta:
        db_table = "orders"


def note_and_fail(db, item):
    db.cursor().execute("INSERT INTO notes VALUES (%s)", [item])
    raise RuntimeError("a bug")


def mark_paid(db, attempt, result):
    if attempt.request.get("hook"):
        transaction.on_commit(lambda: note_and_fail(db, attempt.request["item"]))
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
