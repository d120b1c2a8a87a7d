import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { test, type TestContext } from "node:test";
import { Relay } from "../src/index.js";

type Handler = (response: ServerResponse) => unknown;

/** Starts a server that answers each request with the next handler. */
async function scripted(t: TestContext, ...script: Handler[]) {
  const requests: (Pick<IncomingMessage, "url" | "headers"> & { body: string })[] = [];
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      requests.push({ url: request.url, headers: request.headers, body });
      (script.shift() ?? answer(418, { detail: "One request too many." }))(response);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close().closeAllConnections();
  });
  return { relay: new Relay({ url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`, token: "token\n" }), requests };
}

function answer(status: number, body: unknown): Handler {
  return (response) => response.writeHead(status).end(JSON.stringify(body));
}

const hangUp: Handler = (response) => response.destroy();
const event = (id: string, type: string, data = {}) => `id: ${id}\nevent: ${type}\ndata: ${JSON.stringify(data)}\n\n`;

test("a send is repeated under one key, and queued", async (t) => {
  const { relay, requests } = await scripted(t, hangUp, answer(502, "<html>"), answer(202, { id: "m1" }));
  assert.equal((await relay.send("c", { text: "hi", delivery: undefined })).id, "m1");
  const key = requests[0]?.headers["idempotency-key"];
  assert.ok(key);
  assert.deepEqual(
    requests.map(({ headers, body }) => [headers["idempotency-key"], headers.authorization, JSON.parse(body) as unknown]),
    Array(3).fill([key, "Bearer token", { delivery: "queue", text: "hi" }]),
  );
});

test("a refusal is not repeated, and carries its detail", async (t) => {
  const { relay, requests } = await scripted(t, answer(409, { detail: "Busy." }));
  await assert.rejects(relay.send("c", "hi", { key: "mine" }), { name: "RelayError", status: 409, message: "Busy." });
  assert.equal(requests[0]?.headers["idempotency-key"], "mine");
});

test("a send gives up after its retries", async (t) => {
  const { relay } = await scripted(t, hangUp, answer(503, "<html>"));
  await assert.rejects(relay.send("c", "hi", { retries: 1 }), { message: "The server answered 503 Service Unavailable." });
});

test("a wait outlasts an outage and follows a steer", async (t) => {
  const { relay, requests } = await scripted(
    t,
    hangUp,
    answer(200, { state: "queued" }),
    answer(200, { steered_into: "m1" }),
    answer(200, { reply: "both", finished_at: "2027-01-02T15:04:05Z" }),
  );
  assert.equal((await relay.wait({ id: "m2", conversation_id: "c" })).reply, "both");
  assert.equal(requests[3]?.url, "/v1/conversations/c/messages/m1?wait=30s");
});

test("a stream resumes after the last whole event, also from a silent connection", async (t) => {
  const { relay, requests } = await scripted(
    t,
    (response) => response.end("id: 0\n\n"),
    (response) => response.write(event("1", "delta") + "id: 2\nevent: reset\ndata: {}\n"),
    (response) => response.write(event("2", "reset") + event("3", "deleted")),
  );
  const seen: string[] = [];
  for await (const { event } of relay.follow("c", { silence: 5000, onState: (state) => seen.push(state) })) seen.push(event);
  assert.equal(seen.join(" "), "connecting open reconnecting open delta reconnecting open reset deleted");
  assert.deepEqual(
    requests.map(({ headers }) => headers["last-event-id"]),
    [undefined, "0", "1"],
  );
});

test("a stream throws when the session has ended", async (t) => {
  const { relay } = await scripted(t, (response) => response.end(": connected\n\n"), answer(401, { detail: "Sign in again." }));
  await assert.rejects(relay.followList().next(), { status: 401, message: "Sign in again." });
});

test("an abort ends a stream quietly, and a wait with its reason", async (t) => {
  const [stream, wait] = [new AbortController(), new AbortController()];
  const { relay } = await scripted(
    t,
    (response) => response.write(event("1", "reset")),
    () => {
      wait.abort(new Error("Enough."));
    },
  );
  const events = relay.followList({ signal: stream.signal });
  assert.equal((await events.next()).value?.event, "reset");
  const next = events.next();
  stream.abort();
  assert.ok((await next).done);
  await assert.rejects(relay.wait({ id: "m", conversation_id: "c" }, wait), { message: "Enough." });
});
