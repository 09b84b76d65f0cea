// This file is only compiled.  It checks that `tx` has the type of each library's transaction.
import type {
  PGlite,
  Transaction as PGliteTransaction,
} from "@electric-sql/pglite";
import { Controller, Post, Req, UseInterceptors } from "@nestjs/common";
import type { PrismaClient } from "@prisma/client";
import type { NodePgDatabase } from "drizzle-orm/node-postgres";
import express from "express";
import fastify from "fastify";
import type { Context } from "hono";
import type { Knex } from "knex";
import type { Kysely, Transaction } from "kysely";
import type pg from "pg";
import { type Call, once } from "pg-idemkey";
import { idempotent as forExpress } from "pg-idemkey/express";
import { idempotent as forFastify } from "pg-idemkey/fastify";
import { idempotent as forFetch } from "pg-idemkey/fetch";
import { idempotent as forNest, transactionOf } from "pg-idemkey/nestjs";
import type postgres from "postgres";
import type { DataSource, EntityManager } from "typeorm";

declare const call: Call;
declare const pool: pg.Pool;
declare const sql: postgres.Sql;
declare const knex: Knex;
declare const kysely: Kysely<{ orders: { id: number } }>;
declare const drizzle: NodePgDatabase;
declare const prisma: PrismaClient;
declare const pglite: PGlite;
declare const typeOrm: DataSource;

await once(pool, call, (tx): pg.PoolClient => tx);
await once(sql, call, (tx): postgres.TransactionSql => tx);
await once(knex, call, (tx): Knex.Transaction => tx);
await once(kysely, call, (tx): Transaction<{ orders: { id: number } }> => tx);
await once(drizzle, call, (tx) => tx.rollback());
await once(prisma, call, (tx) => tx.orders.count());
await once(pglite, call, (tx): PGliteTransaction => tx);
await once(typeOrm, call, (tx): EntityManager => tx);
// @ts-expect-error A transaction is no pool, and its type is not `any`.
await once(pool, call, (tx) => tx.totalCount);

express().post(
  "/orders",
  forExpress(
    pool,
    { scope: (request) => request.ip },
    async (_, response, tx) => {
      response.json((await tx.query("SELECT")).rows);
    },
  ),
);

fastify().post<{ Body: { item: string } }>(
  "/orders",
  forFastify(pool, { scope: (request) => request.ip }, (request, reply, tx) =>
    tx
      .query("SELECT $1", [request.body.item])
      .then(() => reply.code(201).send()),
  ),
);

export const forNext: (request: Request) => Promise<Response> = forFetch(
  pool,
  { scope: (request) => request.headers.get("X-User") },
  async (_, tx) => Response.json((await tx.query("SELECT")).rows),
);

export const forHono = forFetch(
  pool,
  { scope: (_, c: Context) => c.req.header("X-User") },
  async (_, tx, c: Context) => c.json((await tx.query("SELECT")).rowCount),
);

type NextRequest = Request & { nextUrl: URL };
export const withContext = forFetch(
  pool,
  { scope: () => 7 },
  (request: NextRequest, _, context: { id: string }) =>
    Response.json([request.nextUrl, context.id]),
);

export const unannotated = forFetch(
  pool,
  { scope: (_, c) => c.get("user").id },
  (_, __, c) => c.json({}),
);

@Controller()
export class Orders {
  @Post()
  @UseInterceptors(forNest("database", { scope: (req) => req.user.id }))
  create(@Req() req: express.Request) {
    return transactionOf<EntityManager>(req).query("SELECT");
  }
}
