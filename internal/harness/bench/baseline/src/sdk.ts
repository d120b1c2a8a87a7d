// Times one chore of the TypeScript SDK against a relay, and prints the milliseconds.
import assert from "node:assert/strict";
import { Relay, Reply, unwrap } from "../../../../../openapi/typescript/dist/index.js";

const relay = new Relay({ url: process.env.OAR_URL, token: process.env.OAR_TOKEN });
const { id } = await relay.createConversation({ provider: "demo" });

const chores: Record<string, (n: number) => Promise<void>> = {
  async turns(n) {
    for (let i = 0; i < n; i++) assert.equal((await relay.wait(await relay.send(id, "hi"))).reply, "echo: hi");
  },

  async follow(n) {
    const page = await unwrap(relay.api.GET("/v1/conversations/{id}/messages", { params: { path: { id } } }));
    await relay.send(id, `/stream ${n} 0s`);
    const reply = new Reply();
    for await (const { event, data } of relay.follow(id, { after: page.last_event_id })) {
      if (event === "delta") reply.apply(data);
      if (event === "message" && data.finished_at) break;
    }
    assert.equal(reply.text.split(" ").length - 1, n);
  },

  async list(n) {
    const query: { limit: number; cursor?: string } = { limit: 100 };
    for (let listed = 0; listed < n;) {
      const page = await unwrap(relay.api.GET("/v1/conversations", { params: { query } }));
      listed += page.items.length;
      query.cursor = page.next_cursor ?? undefined;
      assert(listed >= n || page.next_cursor, `the list ends after ${listed} of ${n}`);
    }
  },
};

const [name = "", size] = process.argv.slice(2);
const chore = chores[name];
assert(chore, "usage: node sdk.js turns|follow|list SIZE");
const began = performance.now();
await chore(Number(size));
console.log(performance.now() - began);
