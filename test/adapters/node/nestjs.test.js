// Ways of writing a handler that are particular to NestJS
import assert from "node:assert/strict";
import { after, beforeEach, test } from "node:test";
import * as nest from "@nestjs/common";
import pg from "pg";
import { idempotent, transactionOf } from "pg-idemkey/nestjs";
import { finalize, map, retry } from "rxjs";
import { NOTE, observe, post, signal } from "./client.js";
import { applicationOf, route } from "./nest.js";

const pool = new pg.Pool();
const { notes, reset } = observe();
const outer = (...operators) => ({
  intercept: (_, next) => next.handle().pipe(...operators),
});

function serve(handler, parameters = [], ...interceptors) {
  class Orders {}
  const keyed = nest.UseInterceptors(
    idempotent("database", { scope: () => 7 }),
  );
  route(
    Orders,
    [nest.Post("orders"), keyed],
    [nest.Req(), ...parameters],
    async (request, ...rest) => {
      await transactionOf(request).query(NOTE);
      return handler(...rest);
    },
  );
  return applicationOf(Orders, pool, ...interceptors);
}

after(() => pool.end());
beforeEach(reset);

test("what is saved has been through the outer interceptors, which end on a replay too", async () => {
  let ended;
  const app = await serve(
    () => ({ id: 1, password: "secret" }),
    [],
    outer(
      map(({ id }) => ({ id })),
      finalize(() => ended.resolve()),
    ),
  );
  for (const replayed of [false, true]) {
    ended = signal();
    const response = await post(app);
    await ended;
    assert.deepEqual(
      [response.status, response.content, response.replayed],
      [201, '{"id":1}', replayed],
    );
  }
  assert.deepEqual(await notes(), ["tea"]);
});

test("an outer interceptor that fails rolls back, whatever its status", async () => {
  for (const [error, status] of [
    [new nest.ConflictException(), 409],
    [new Error("a bug"), 500],
  ]) {
    const fail = () => {
      throw error;
    };
    const app = await serve(() => 1, [], outer(map(fail)));
    assert.deepEqual([(await post(app)).status, await notes()], [status, []]);
  }
});

test("a handler may write the response itself", async () => {
  const app = await serve(
    (response) => response.status(402).send("no"),
    [nest.Res()],
  );
  for (const replayed of [false, true]) {
    const response = await post(app);
    assert.deepEqual(
      [response.status, response.content, response.replayed],
      [402, "no", replayed],
    );
  }
});

test("an outer interceptor that tries again gets a new transaction", async () => {
  let tries = 0;
  const app = await serve(() => tries++ || assert.fail(), [], outer(retry(1)));
  assert.deepEqual([(await post(app)).status, await notes()], [201, ["tea"]]);
});

test("an interceptor between ours and the handler is refused", async () => {
  class Orders {}
  nest.UseInterceptors(idempotent("database", { scope: () => 7 }))(Orders);
  const inner = nest.UseInterceptors(outer(retry(1)));
  let ran = false;
  route(Orders, [nest.Post("orders"), inner], [], () => (ran = true));
  const { status } = await post(await applicationOf(Orders, pool));
  assert.deepEqual([status, ran], [500, false]);
});

test("a request with no interceptor has no transaction", () => {
  assert.throws(() => transactionOf({}), /UseInterceptors/);
});
