import assert from "node:assert/strict";
import { test } from "node:test";
import { follow } from "../src/events.js";

/** Returns whole numbers below a limit, the same ones for the same seed. */
function seeded(seed: number) {
  return (limit: number) => Math.floor(((seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32) * limit);
}

/** Follows one connection that brings these chunks, and says where the next one would resume. */
async function receive(chunks: Uint8Array[]) {
  const stop = new AbortController();
  const resumed: (string | undefined)[] = [];
  const connect = (after: string | undefined) => {
    if (resumed.push(after) > 1) stop.abort();
    return Promise.resolve(
      new ReadableStream<Uint8Array>({
        start(stream) {
          for (const chunk of chunks.splice(0)) stream.enqueue(chunk);
          stream.close();
        },
      }),
    );
  };
  const events: unknown[] = [];
  for await (const event of follow(connect, undefined, { signal: stop.signal })) events.push(event);
  return { events, after: resumed[1] };
}

const pieces = ["a", "é", "🚣", "\n\n", "\r", "\u2028", "\ufeff", "id: 9", ": ping", '"'];

test("a stream gives the same events in any chunks, with CRLF or a BOM, and resumes after the last whole one", async () => {
  const trials = Array.from({ length: 500 }, async (_, seed) => {
    const random = seeded(Math.imul(seed, 2654435761));
    const events = Array.from({ length: random(4) }, (_, i) => ({
      id: String(i + 1),
      event: "delta",
      data: { text: Array.from({ length: random(8) }, () => pieces[random(pieces.length)]).join("") },
    }));
    const frames = events.map(({ id, data }) => `id: ${id}\nevent: delta\ndata: ${JSON.stringify(data)}\n\n`);
    const unfinished = "id: cut\nevent: reset\ndata: {}\n";
    const text = ["id: 0\n\n", ...frames, unfinished.slice(0, random(unfinished.length + 1))].join(random(2) ? ": ping\n\n" : "");
    const bytes = new TextEncoder().encode((random(2) ? "\ufeff" : "") + text.replaceAll("\n", random(2) ? "\r\n" : "\n"));
    const chunks: Uint8Array[] = [];
    for (let at = 0, longest = 1 + random(40); at < bytes.length;) chunks.push(bytes.subarray(at, (at += 1 + random(longest))));

    assert.deepEqual(await receive(chunks), { events, after: String(events.length) }, `seed ${seed}`);
  });
  await Promise.all(trials);
});
