import type { Redis } from "ioredis";
import type { Message } from "./agent.js";

type Enqueue = (message: Message) => Promise<unknown>;

/** Starts a queue's workers. Each library is loaded only when chosen, so the other costs no memory. */
type Start = (redis: Redis, play: (message: Message) => Promise<void>) => Promise<Enqueue>;

/** GroupMQ keeps each conversation's turns in order. */
const groupmq: Start = async (redis, play) => {
  const { Queue, Worker } = await import("groupmq");
  const queue = new Queue<Message>({ redis, namespace: "turns" });
  // A worker fetches one job at a time, and after one job in ten it idles a slot for up to 100 ms.
  // Eight workers with slots to spare are several times as fast as one.
  for (let i = 0; i < 8; i++) new Worker({ queue, concurrency: 128, handler: (job) => play(job.data) });
  return (message) => queue.add({ groupId: message.conversation, jobId: message.id, data: message });
};

/** BullMQ keeps no order. */
const bullmq: Start = async (redis, play) => {
  const { Queue, Worker } = await import("bullmq");
  const queue = new Queue<Message>("turns", { connection: redis });
  const worker = new Worker<Message>("turns", (job) => play(job.data), { connection: redis, concurrency: 1000 });
  await worker.waitUntilReady();
  return (message) => queue.add("turn", message, { jobId: message.id, removeOnComplete: true });
};

export const queues: Record<string, Start> = { groupmq, bullmq };
