// The yardstick: a bare Node service with the few calls of OAR's API that the benchmark's driver makes.
// It keeps no transcript and has no fencing, watches or recovery of its own.
import { randomUUID, timingSafeEqual } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { Redis } from "ioredis";
import { play } from "./agent.js";
import { Events } from "./events.js";
import { queues } from "./queues.js";

const { OAR_ADDR, OAR_TOKEN, OAR_REDIS_URL } = process.env;
const start = queues[process.argv[2] ?? ""];
if (!start || !OAR_ADDR || !OAR_TOKEN || !OAR_REDIS_URL) {
  throw new Error("usage: OAR_ADDR=… OAR_TOKEN=… OAR_REDIS_URL=… node main.js groupmq|bullmq");
}

const authorization = Buffer.from(`Bearer ${OAR_TOKEN}`);
// Auto-pipelining is off: it slows GroupMQ, and Events makes its own batches.
const redis = new Redis(OAR_REDIS_URL, { maxRetriesPerRequest: null });
const events = new Events(redis);
const enqueue = await start(redis, (message) => play(events, message));

function authorized(request: IncomingMessage): boolean {
  const given = Buffer.from(request.headers.authorization ?? "");
  return given.length === authorization.length && timingSafeEqual(given, authorization);
}

// Plain listeners cost less than the async iterator behind node:stream/consumers.
function read(request: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const parts: Buffer[] = [];
    request.on("data", (part: Buffer) => parts.push(part)).on("error", reject);
    request.on("end", () => {
      resolve(Buffer.concat(parts).toString());
    });
  });
}

function answer(response: ServerResponse, status: number, body: object): void {
  const json = JSON.stringify(body);
  response.writeHead(status, { "Content-Type": "application/json", "Content-Length": Buffer.byteLength(json) }).end(json);
}

async function route(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const [, conversation = "", resource] = /^\/v1\/conversations\/([^/]+)\/(\w+)$/.exec(request.url ?? "") ?? [];
  if (!authorized(request)) {
    answer(response, 401, { detail: "wrong token" });
  } else if (request.method === "POST" && request.url === "/v1/conversations") {
    const id = randomUUID();
    await redis.set(`conversation:${id}`, await read(request));
    answer(response, 201, { id });
  } else if (request.method === "POST" && resource === "messages") {
    const { text } = JSON.parse(await read(request)) as { text: string };
    const id = request.headers["idempotency-key"]?.toString() ?? randomUUID();
    await enqueue({ id, conversation, text });
    answer(response, 202, { id, state: "queued" });
  } else if (request.method === "GET" && resource === "events") {
    await events.watch(conversation, response);
  } else {
    answer(response, 404, { detail: "no such call" });
  }
}

const { hostname, port } = new URL(`http://${OAR_ADDR}`);
const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
  route(request, response).catch((error: unknown) => {
    answer(response, 500, { detail: String(error) });
  });
}).listen(Number(port), hostname, () => {
  console.log(`listening on http://${hostname}:${String((server.address() as AddressInfo).port)}`);
});
