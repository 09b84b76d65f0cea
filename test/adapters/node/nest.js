// The shop on NestJS.  JavaScript has no decorators, so we apply them as TypeScript would.
import * as nest from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
import express from "express";

/** Adds a method to a controller.  `parameters` are the decorators of its parameters. */
export function route(controller, decorators, parameters, method) {
  const { prototype } = controller;
  const name = `method${Object.keys(prototype).length}`;
  prototype[name] = (...given) => method(...given);
  parameters.forEach((decorate, index) => decorate(prototype, name, index));
  const descriptor = Object.getOwnPropertyDescriptor(prototype, name);
  for (const decorate of decorators) decorate(prototype, name, descriptor);
}

/** Returns the Express application of a controller, in which "database" injects `db`. */
export async function applicationOf(controller, db, ...interceptors) {
  class Root {}
  nest.Controller()(controller);
  nest.Module({
    controllers: [controller],
    providers: [{ provide: "database", useValue: db }],
  })(Root);
  const options = { logger: false, abortOnError: false, bodyParser: false };
  const app = await NestFactory.create(Root, options);
  app.use(express.json({ limit: "10mb" }), express.raw(), express.urlencoded());
  await app.useGlobalInterceptors(...interceptors).init();
  return app.getHttpAdapter().getInstance();
}
