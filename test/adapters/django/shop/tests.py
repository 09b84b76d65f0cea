"""The test helpers, in Django's own kinds of test"""

import unittest
import uuid

from django.db import DatabaseError, connection, transaction
from django.http import Http404, HttpResponse
from django.test import RequestFactory, TestCase, TransactionTestCase, override_settings
from django.utils.decorators import method_decorator
from django.views import View
from rest_framework.decorators import api_view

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


class Marks:
    """Middleware that changes a response before it is rendered"""

    def __init__(self, get_response):
        self.get_response = get_response

    def __call__(self, request):
        return self.get_response(request)

    def process_template_response(self, request, response):
        if hasattr(response, "data"):
            response.data = {"data": response.data}
        else:
            response.context_data["marks"] += " class"
        return response


def marks(get_response):
    def middleware(request):
        return get_response(request)

    async def hook(request, response):
        if response.context_data:
            response.context_data["marks"] += " function"
        return response

    middleware.process_template_response = hook
    return middleware


@override_settings(MIDDLEWARE=["shop.tests.Marks", "shop.tests.marks"])
class TemplateMiddleware(DjangoTestMixin, TestCase):
    def twice(self, path):
        headers = {"Idempotency-Key": "k", "X-User": "7"}
        first, retry = (self.client.post(path, headers=headers) for _ in range(2))
        self.assertIn("Idempotent-Replayed", retry)
        self.assertEqual(retry.content, first.content)
        return first

    def test_a_template_is_saved_with_the_changes(self):
        self.assertEqual(self.twice("/page").content, b"view function class")

    def test_a_rest_response_is_changed_once(self):
        response = self.twice("/rest")
        self.assertEqual(response.json()["data"]["item"], "none")
        self.assertEqual(response.data, response.json())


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

    def test_a_view_that_asks_for_a_rollback_is_no_success(self):
        @idempotent(scope=lambda request: 7)
        def view(request):
            transaction.set_rollback(True)
            return HttpResponse(status=201)

        request = RequestFactory().post("/", headers={"Idempotency-Key": "k"})
        self.assertRaises(transaction.TransactionManagementError, view, request)

    def test_an_exception_rolls_back_outside_rest_frameworks_decorator_too(self):
        @idempotent(scope=lambda request: 7)
        @api_view(["POST"])
        def view(request):
            Order.objects.create(owner="7", item="tea")
            raise Http404

        response = view(RequestFactory().post("/", headers={"Idempotency-Key": "k"}))
        self.assertEqual((response.status_code, Order.objects.count()), (404, 0))


class AsyncViews(DjangoTestMixin, TestCase):
    async def test_a_retry_replays(self):
        headers = {"Idempotency-Key": "k", "X-User": "7"}
        for is_replay in False, True:
            response = await self.async_client.post("/async", headers=headers)
            self.assertEqual("Idempotent-Replayed" in response, is_replay)
        self.assertEqual(await Order.objects.acount(), 1)

    async def test_a_method_with_an_async_scope_and_identity(self):
        async def user(request):
            return request.GET["user"]

        class Orders(View):
            @method_decorator(idempotent(scope=user, identity=user))
            async def post(self, request):
                order = await Order.objects.acreate(owner="7", item="tea")
                return HttpResponse(order.id)

        async def post(user):
            headers = {"Idempotency-Key": "k"}
            request = RequestFactory().post(f"/?user={user}", headers=headers)
            return (await Orders.as_view()(request)).content

        first, other, retry = [await post(user) for user in (7, 8, 7)]
        self.assertEqual((first == retry, first == other), (True, False))
