import type { ServerResponse } from "node:http";
import type { Redis } from "ioredis";

/** Events has a capped Redis stream and a pub/sub channel per conversation, and one subscriber for all watchers. */
export class Events {
  readonly #redis: Redis;
  readonly #subscriber: Redis;
  readonly #watchers = new Map<string, Set<ServerResponse>>();
  // Ids are made here, so that PUBLISH need not wait for XADD's answer.
  readonly #epoch = Date.now();
  #sequence = 0;

  constructor(redis: Redis) {
    this.#redis = redis;
    this.#subscriber = redis.duplicate().on("message", (conversation: string, frame: string) => {
      for (const watcher of this.#watchers.get(conversation) ?? []) watcher.write(frame);
    });
  }

  emit(conversation: string, event: string, data: object): Promise<unknown> {
    const id = `${this.#epoch}-${++this.#sequence}`;
    const frame = `id: ${id}\nevent: ${event}\ndata: ${JSON.stringify(data)}\n\n`;
    return Promise.all([
      this.#redis.xadd(`events:${conversation}`, "MAXLEN", "~", 1000, id, "frame", frame),
      this.#redis.publish(conversation, frame),
    ]);
  }

  async watch(conversation: string, response: ServerResponse): Promise<void> {
    const watchers = this.#watchers.get(conversation) ?? new Set();
    this.#watchers.set(conversation, watchers);
    await this.#subscriber.subscribe(conversation);
    // Without chunked encoding, a frame is one plain write.
    response.removeHeader("Transfer-Encoding");
    response.writeHead(200, { "Content-Type": "text/event-stream", Connection: "close" }).flushHeaders();
    watchers.add(response);
    response.on("close", () => {
      watchers.delete(response);
      if (watchers.size > 0) return;
      this.#watchers.delete(conversation);
      void this.#subscriber.unsubscribe(conversation);
    });
  }
}
