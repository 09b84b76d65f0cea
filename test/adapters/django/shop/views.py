import hashlib
import json
from contextlib import suppress

from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import IntegrityError, connection, transaction
from django.http import Http404, HttpResponse, JsonResponse, StreamingHttpResponse
from django.template import engines
from django.template.response import TemplateResponse
from django.urls import path
from django.utils.decorators import method_decorator
from rest_framework.parsers import BaseParser
from rest_framework.response import Response
from rest_framework.views import APIView

from pg_idemkey.django import idempotent

from .models import Order, charge, step

BYTES = bytes(range(256))

options = {"scope": lambda r: r.headers.get("X-User"), "headers": ["X-Chosen"]}
keyed, optional = idempotent(**options), idempotent(**options, required=False)


def place_order(request, item, json_response):
    order = Order.objects.create(owner=request.headers.get("X-User", ""), item=item)
    return answer(request, order, json_response)


def answer(request, order, json_response):
    then, _, argument = request.headers.get("X-Then", "").partition(" ")
    owner, item = order.owner, order.item

    if then == "pause":
        connection.cursor().execute("SELECT pause(1)")
    if then == "throw":
        raise RuntimeError("a bug")
    if then == "throw-404":
        raise Http404
    if then == "sql":
        connection.cursor().execute(argument)
    if then == "fail-later":
        transaction.on_commit(lambda: connection.cursor().execute("SELECT 'x'::uuid"))
    if then == "catch":
        with suppress(IntegrityError):
            Order.objects.create(owner=owner, item="invalid")
    if then == "inner":
        with transaction.atomic():
            Order.objects.create(owner=owner, item="kept")
        with suppress(IntegrityError), transaction.atomic():
            Order.objects.create(owner=owner, item="undone")
            Order.objects.create(owner=owner, item="invalid")
    if then.startswith("charge"):
        owed = charge.enqueue(connection, {"order": order.id, "item": item})
    if then == "charge-now":
        transaction.on_commit(lambda: charge.run(connection, owed))
    step("before the commit")

    if then == "binary":
        response = HttpResponse(BYTES, "image/png")
    elif then == "stream":
        response = StreamingHttpResponse(stream(), "image/png")
    else:
        response = json_response({"id": order.id, "item": item})
    response.status_code = int(argument) if then in ("status", "catch") else 201
    response["Location"], response["X-Chosen"] = f"/orders/{order.id}", "yes"
    response.set_cookie("session", "secret")
    return response


def stream():
    async def pieces():
        yield BYTES
        yield BYTES

    return pieces() if settings.IS_ASYNC else iter([BYTES, BYTES])


def item_of(request):
    is_json = request.content_type == "application/json"
    return (json.loads(request.body) if is_json else request.POST).get("item", "none")


def sync_orders(request):
    if request.method == "GET":
        return JsonResponse([], safe=False)
    return place_order(request, item_of(request), JsonResponse)


async def async_orders(request):
    if request.method == "GET":
        return JsonResponse([], safe=False)
    owner = request.headers.get("X-User", "")
    order = await Order.objects.acreate(owner=owner, item=item_of(request))
    return await sync_to_async(answer)(request, order, JsonResponse)


orders = async_orders if settings.IS_ASYNC else sync_orders


class BytesParser(BaseParser):
    media_type = "application/octet-stream"

    def parse(self, stream, media_type=None, parser_context=None):
        return {"bytes": stream.read()}


class Orders(APIView):
    parser_classes = [*APIView.parser_classes, BytesParser]

    @method_decorator(keyed)
    def get(self, request):
        return Response([])

    @method_decorator(keyed)
    def post(self, request):
        return place_order(request, request.data.get("item", "none"), Response)


def by_hand(request):
    """The usual hand-written middleware, as the benchmark's peer"""
    name = [request.headers["X-User"], request.headers["Idempotency-Key"]]
    digest = hashlib.sha256(request.body).hexdigest()
    where = "WHERE (scope, key) = (%s, %s)"
    with transaction.atomic(), connection.cursor() as cursor:
        add = "INSERT INTO keys VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
        cursor.execute(add, [*name, digest])
        if cursor.rowcount == 0:
            cursor.execute(f"SELECT hash, response FROM keys {where}", name)
            saved_digest, saved = cursor.fetchone()
            return HttpResponse(saved, status=201 if saved_digest == digest else 422)
        response = place_order(request, json.loads(request.body)["item"], JsonResponse)
        cursor.execute(f"UPDATE keys SET response = %s {where}", [response.text, *name])
    return response


@keyed
def page(request):
    template = engines["django"].from_string("{{ marks }}")
    return TemplateResponse(request, template, {"marks": "view"})


def forgetful(request):
    with transaction.atomic():
        connection.cursor().execute("SELECT idemkey.claim('a', 'k', '1')")
    return HttpResponse()


urlpatterns = [
    path("orders", Orders.as_view() if settings.IS_REST else keyed(keyed(orders))),
    path("optional", optional(orders)),
    path("async", keyed(async_orders)),
    path("rest", Orders.as_view()),
    path("by-hand", by_hand),
    path("page", page),
    path("forgetful", forgetful),
]
