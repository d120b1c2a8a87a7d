import assert from "node:assert/strict";
import { test } from "node:test";
import { Reply } from "../src/index.js";

test("a delta replaces the reply from any offset in bytes", () => {
  const characters = ["a", "é", "€", "🚣", "z"];
  for (let kept = 0; kept <= characters.length; kept++) {
    const reply = new Reply({ reply: characters.join(""), attempt: 1 });
    const start = characters.slice(0, kept).join("");
    assert.ok(reply.apply({ attempt: 1, offset: Buffer.byteLength(start), text: "ü" }));
    assert.ok(reply.apply({ attempt: 1, offset: Buffer.byteLength(start) + 2, text: "!" }));
    assert.equal(reply.text, start + "ü!");
  }
});

test("a gap is reported, an old attempt ignored and a new one starts afresh", () => {
  const reply = new Reply({ reply: "two", attempt: 2 });
  assert.equal(reply.apply({ attempt: 2, offset: 4, text: "x" }), false);
  assert.equal(reply.apply({ attempt: 3, offset: 1, text: "x" }), false);
  reply.apply({ attempt: 1, offset: 0, text: "one" });
  assert.equal(reply.text, "two");
  reply.apply({ attempt: 3, offset: 0, text: "3" });
  assert.equal(reply.text, "3");
});

test("a continuation that runs ahead of the message is no part of its reply", () => {
  const reply = new Reply({ id: "m1", reply: "", attempt: 1 });
  assert.ok(reply.apply({ message_id: "m2", attempt: 1, offset: 0, text: "The task has ended." }));
  assert.equal(reply.text, "");
  reply.apply({ message_id: "m1", attempt: 1, offset: 0, text: "Mine." });
  assert.equal(reply.text, "Mine.");
});
