import type { Message } from "@oar-relay/sdk";
import { expect, test } from "@playwright/test";
import { inRunOrder } from "../src/state/order.ts";

const at = (second: number) => new Date(second * 1000).toISOString();
const followUp = { id: "follow-up", continuation: true, started_at: at(20), finished_at: at(30) };

/** Takes the messages in the order of their numbers. */
function order(parts: Partial<Message>[], queue: string[] = []) {
  const messages = parts.map((part, index) => ({ seq: index + 1, state: "done", attempt: 1, ...part }) as Message);
  return inRunOrder(messages, queue).map(({ id }) => id);
}

test("a continuation comes before the message that gave way to it", () => {
  const next = { id: "next", state: "queued", attempt: 0 } as const;
  const gaveWay = { id: "prompt", state: "queued", attempt: 0, offered: true } as const;
  expect(order([next, gaveWay, followUp], ["next"])).toEqual(["follow-up", "prompt", "next"]);
  expect(order([{ id: "prompt", started_at: at(30), finished_at: at(40) }, followUp])).toEqual(["follow-up", "prompt"]);
});

test("a continuation that ran between a message's attempts comes before it", () => {
  const prompt = { id: "prompt", started_at: at(10) };
  expect(order([{ ...prompt, state: "queued" }, followUp], ["prompt"])).toEqual(["follow-up", "prompt"]);
  expect(order([{ ...prompt, attempt: 2, finished_at: at(40) }, followUp])).toEqual(["follow-up", "prompt"]);
  expect(order([{ ...prompt, attempt: 2, finished_at: at(20) }, followUp])).toEqual(["prompt", "follow-up"]);
});
