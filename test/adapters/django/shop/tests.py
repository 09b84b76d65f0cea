"""The test helpers, in Django's own kinds of test"""

import unittest
import uuid

from django.db import DatabaseError, connection, transaction
from django.test import TestCase, TransactionTestCase

from pg_idemkey.django import idempotent
from pg_idemkey.testing import DjangoTestMixin

from .models import Order, charge


class Requests:
    def post(self, then=""):
        headers = {"Idempotency-Key": "k", "X-User": "7", "X-Then": then}
        form = {"item": "tea", "csrfmiddlewaretoken": uuid.uuid4()}
        return self.client.post("/orders", form, headers=headers)

    def test_a_key_is_new_in_each_test(self):
        self.assertNotIn("Idempotent-Replayed", self.post())
        self.assertIn("Idempotent-Replayed", self.post())
        self.assertEqual(Order.objects.count(), 1)

    test_a_key_is_new_in_the_next_test_too = test_a_key_is_new_in_each_test

    def test_effects_run(self):
        self.post("charge")
        with self.assertRaisesRegex(RuntimeError, "inside a transaction"):
            with transaction.atomic():
                charge.drain(connection)
        self.assertEqual(charge.drain(connection), 1)
        self.assertEqual(Order.objects.get().paid, 1)
        with self.assertRaisesRegex(DatabaseError, "protected"), transaction.atomic():
            Order.objects.update(paid=2)

    def test_a_request_does_not_lift_the_guard(self):
        self.post()
        with self.assertRaisesRegex(DatabaseError, "protected"), transaction.atomic():
            Order.objects.create(owner="7", item="unkeyed")


class RolledBack(Requests, DjangoTestMixin, TestCase):
    def test_an_effect_runs_on_commit(self):
        with self.captureOnCommitCallbacks(execute=True):
            self.post("charge-now")
        self.assertEqual(Order.objects.get().paid, 1)


class Flushed(Requests, DjangoTestMixin, TransactionTestCase):
    pass


class Mistakes(TransactionTestCase):
    def errors_of(self, body):
        class Case(DjangoTestMixin, TestCase):
            runTest = body

        result = unittest.TestResult()
        unittest.TestSuite([Case()]).run(result)
        return "".join(text for _, text in result.errors)

    def test_a_forgotten_complete_fails_the_request(self):
        errors = self.errors_of(lambda case: case.client.post("/forgetful"))
        self.assertRegex(errors, r"(?s)client\.post.*was not completed")

    def test_a_forgotten_complete_fails_the_test(self):
        claim = "SELECT idemkey.claim('a', 'k', '1')"
        errors = self.errors_of(lambda case: connection.cursor().execute(claim))
        self.assertIn("was not completed", errors)

    def test_an_async_view_is_refused(self):
        async def view(request):
            pass

        self.assertRaises(TypeError, idempotent(scope=str), view)
