"""Ways of writing a route that are particular to FastAPI"""

import asyncio
import threading
import unittest
from typing import Annotated

import httpx
import psycopg
from fastapi import APIRouter, BackgroundTasks, Depends, FastAPI, HTTPException
from fastapi import Response, UploadFile
from fastapi.responses import FileResponse
from fastapi.testclient import TestClient
from sqlalchemy import create_engine, text
from sqlalchemy.orm import Session, scoped_session, sessionmaker

from once_tests import Order
from pg_idemkey.fastapi import idempotent
from pg_idemkey.testing import reset_ledger, rolled_back

KEY = {"Idempotency-Key": "k"}
NOTE = text("INSERT INTO notes VALUES ('tea')")
engine = create_engine("postgresql+psycopg://", pool_size=2, max_overflow=0)


def get_db():
    with Session(engine) as session:
        yield session


def get_tenant_db():
    with Session(engine) as session, session.begin():
        session.execute(text("SET LOCAL shop.tenant = 'acme'"))
        yield session


Db = Annotated[Session, Depends(get_db)]
TenantDb = Annotated[Session, Depends(get_tenant_db)]


def serve(handler, db=Db, dependencies=(), **options):
    keyed = idempotent(db, **{"scope": lambda request: 7, **options})
    router, app = APIRouter(route_class=keyed, dependencies=dependencies), FastAPI()
    router.post("/", status_code=201)(handler)
    app.include_router(router)
    return app


def post(app, **request):
    return TestClient(app).post("/", **{"headers": KEY, **request})


class Routes(unittest.TestCase):
    def setUp(self):
        self.observer = self.enterContext(psycopg.connect(autocommit=True))
        self.observer.execute("TRUNCATE orders, notes")
        reset_ledger(self.observer)
        self.addCleanup(lambda: self.assertEqual(engine.pool.checkedout(), 0))

    def count(self, table="notes"):
        return self.observer.execute(f"SELECT count(*) FROM {table}").fetchone()[0]

    def test_a_dependency_that_holds_the_session_is_in_the_transaction(self):
        def repository(session: Db):
            return lambda: (session.execute(NOTE), session.commit())

        def place(fails: bool, add=Depends(repository)):
            add()
            self.assertEqual(self.count(), 0)
            if fails:
                raise HTTPException(402)

        app = serve(place)
        statuses = [post(app, params={"fails": n == 0}).status_code for n in range(3)]
        self.assertEqual((statuses, self.count()), ([402, 201, 201], 1))

    def test_a_rejected_request_keeps_what_its_dependency_committed(self):
        def authenticate(session: Db):
            session.execute(NOTE)
            session.commit()
            session.execute(NOTE)
            raise HTTPException(401)

        app = serve(lambda: None, dependencies=[Depends(authenticate)])
        self.assertEqual(post(app).status_code, 401)
        self.assertEqual((self.count(), self.count("idemkey.ledger")), (1, 0))

    def test_a_replay_does_not_repeat_what_a_dependency_does(self):
        for count, db in enumerate([Db, TenantDb], 1):

            def debit(session: db, background: BackgroundTasks):
                session.execute(NOTE)
                background.add_task(tasks.append, 1)

            tasks = []
            app = serve(lambda: None, db, [Depends(debit)], scope=lambda _: count)
            self.assertEqual([post(app).status_code for _ in range(2)], [201, 201])
            self.assertEqual((self.count(), tasks), (count, [1]))

    def test_requests_cannot_share_a_session(self):
        def place():
            self.assertRaisesRegex(RuntimeError, "another request", post, app)

        session = self.enterContext(Session(engine))
        app = serve(place, lambda: session)
        self.assertEqual(post(app).status_code, 201)

    def test_a_begun_session_keeps_its_settings_and_objects(self):
        def first_order(session: TenantDb):
            return session.query(Order).one()

        def create(session: Db):
            session.add(Order(owner="7", item="tea"))

        def change(session: TenantDb, order=Depends(first_order)):
            order.item = session.scalar(text("SHOW shop.tenant"))
            session.add(order)
            session.commit()
            return order.item

        post(serve(create), headers={"Idempotency-Key": "first"})
        app = serve(change, TenantDb, scope=lambda request: 8)
        self.assertEqual([post(app).json() for _ in range(2)], ["acme"] * 2)
        self.assertEqual(self.count("orders WHERE item = 'acme'"), 1)

    def test_what_would_leave_the_transaction_is_refused(self):
        def get_routed_db():
            with Session(engine, binds={Order: engine}) as session:
                yield session

        def get_connection():
            with psycopg.connect() as connection, connection.transaction():
                yield connection

        def repository(session: TenantDb):
            return lambda: (session.execute(NOTE), session.commit())

        def commits_the_first_session(add=Depends(repository)):
            add()

        def takes_another_session(session: TenantDb):
            session.execute(NOTE)

        def is_routed(session=Depends(get_routed_db)):
            session.add(Order(owner="7", item="tea"))

        def commits_late(connection=Depends(get_connection)):
            connection.execute(str(NOTE))

        async def would_block_the_loop(session: Db):
            session.execute(NOTE)

        for handler, db, message in [
            (commits_the_first_session, TenantDb, "pass that one on"),
            (takes_another_session, Db, "pass the same dependency"),
            (is_routed, get_routed_db, "binds"),
            (commits_late, get_connection, "after the response"),
            (lambda: None, lambda: scoped_session(sessionmaker(engine)), "scoped"),
            (would_block_the_loop, Db, "with def"),
        ]:
            self.assertRaisesRegex(Exception, message, post, serve(handler, db))
        self.assertEqual(self.count() + self.count("idemkey.ledger"), 0)
        self.assertRaisesRegex(TypeError, "a dependency", serve, id, engine)
        self.assertRaisesRegex(TypeError, "yields", serve, get_db)
        self.assertRaisesRegex(TypeError, "route_class", idempotent(Db, scope=post), id)

    def test_a_client_cannot_choose_its_scope_by_a_query_parameter(self):
        post(serve(lambda: None), params={"request": "8"})
        self.assertEqual(self.count("idemkey.ledger WHERE scope = '7'"), 1)

    def test_a_background_task_runs_once_and_after_the_commit(self):
        def place(status: int, session: Db, tasks: BackgroundTasks):
            session.execute(NOTE)
            tasks.add_task(lambda: seen.append(self.count()))
            return Response(status_code=status)

        seen, app = [], serve(place)
        for status in 503, 201, 201:
            post(app, params={"status": status})
        self.assertEqual(seen, [1])

    def test_files(self):
        def echo(file: UploadFile):
            self.assertEqual(file.file.read(), b"tea")
            return FileResponse(__file__)

        first, retry, other = (
            post(serve(echo), files={"file": data}) for data in (b"tea", b"tea", b"pot")
        )
        self.assertIn("Idempotent-Replayed", retry.headers)
        self.assertIn(b"def test_files", first.content)
        self.assertEqual((retry.content, other.status_code), (first.content, 422))

    def test_identity_takes_the_place_of_the_body(self):
        async def item(request):
            return (await request.json())["item"]

        app = serve(lambda: None, identity=item)
        bodies = {"item": 1, "at": 1}, {"item": 1, "at": 2}, {"item": 2}
        statuses = [post(app, json=body).status_code for body in bodies]
        self.assertEqual(statuses, [201, 201, 422])

    def test_in_a_test_that_rolls_back(self):
        def place(session: Db):
            session.add(Order(owner="7", item="tea"))
            session.commit()

        app = serve(place)
        with engine.connect() as connection, rolled_back(connection):
            session = Session(connection, join_transaction_mode="create_savepoint")
            app.dependency_overrides[get_db] = lambda: session
            self.assertEqual([post(app).status_code for _ in range(2)], [201, 201])
            self.assertEqual(session.query(Order).count(), 1)
            self.assertRaisesRegex(Exception, "protected", place, session)
            session.close()
        self.assertEqual(self.count("orders"), 0)

    def test_more_requests_than_threads_and_connections(self):
        def place(session: Db):
            session.execute(NOTE)

        async def send_all():
            async with client_of(serve(place)) as client:
                keys = ({"Idempotency-Key": str(n)} for n in range(100))
                await asyncio.gather(*(client.post("/", headers=key) for key in keys))

        asyncio.run(send_all())
        self.assertEqual(self.count(), 100)

    def test_the_thread_of_a_cancelled_request_commits_nothing(self):
        def get_open_db():
            yield self.enterContext(Session(engine))

        def place(session=Depends(get_open_db)):
            began.set()
            cancelled.wait()
            session.execute(NOTE)
            session.commit()
            ended.set()

        async def cancel():
            async with client_of(serve(place, get_open_db)) as client:
                request = asyncio.create_task(client.post("/", headers=KEY))
                await asyncio.to_thread(began.wait)
                request.cancel()
                # The request must not end before its handler.  If it does, that shows.
                await asyncio.wait([request], timeout=0.2)
                cancelled.set()
                await asyncio.wait([request])

        began, cancelled, ended = (threading.Event() for _ in range(3))
        asyncio.run(cancel())
        self.assertEqual((ended.wait(), self.count()), (True, 0))


def client_of(app):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://shop")
