import createClient, { type Client } from "openapi-fetch";
import { unwrap } from "./error.js";
import { follow, type ConversationEvent, type FollowOptions, type ListEvent } from "./events.js";
import { retry } from "./retry.js";
import type { Conversation, Message, NewConversation, NewMessage, paths } from "./schema.js";

export interface RelayOptions {
  /** The default is the page's own origin in a browser, and http://127.0.0.1:3333 elsewhere. */
  url?: string | undefined;
  /** A browser that has signed in needs none. */
  token?: string | undefined;
  fetch?: (request: Request) => Promise<Response>;
}

export interface SendOptions {
  /** The idempotency key. Pass your own to repeat a call safely after a crash or a reload. */
  key?: string;
  /** How often to try again while the relay cannot be reached. The default, 5, takes about 8 s. */
  retries?: number;
  signal?: AbortSignal;
}

/** Makes an idempotency key. Unlike crypto.randomUUID, it works on a page that is served over plain HTTP. */
export function newKey(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** How long the relay itself waits for a request's body. */
const sendTimeout = 120_000;

export class Relay {
  /** Every operation, typed. `unwrap` turns an answer into its data or a RelayError. */
  readonly api: Client<paths>;

  constructor({ url, token, ...options }: RelayOptions = {}) {
    // These throw now. From fetch, the same TypeError would pass for a network failure and be retried.
    const base = new URL(url?.trim() || (typeof location === "undefined" ? "http://127.0.0.1:3333" : location.origin));
    if (!/^https?:$/.test(base.protocol)) throw new TypeError("The relay's URL must start with http:// or https://.");
    if (token && /[^ -~]/.test(token.trim())) throw new TypeError("The token must be printable ASCII.");
    const headers = token ? { Authorization: `Bearer ${token.trim()}` } : {};
    this.api = createClient<paths>({ ...options, baseUrl: base.origin + base.pathname, headers });
  }

  /** Creates a conversation exactly once, however often the request has to be repeated. */
  createConversation(body: NewConversation, options: SendOptions = {}): Promise<Conversation> {
    return once(options, (header, signal) => unwrap(this.api.POST("/v1/conversations", { params: { header }, body, signal })));
  }

  /** Sends a message exactly once. Unless it names a delivery it is queued, so that it gets a reply of its own. */
  send(id: string, message: string | NewMessage, options: SendOptions = {}): Promise<Message> {
    const given: NewMessage = typeof message === "string" ? { text: message } : message;
    const body: NewMessage = { ...given, delivery: given.delivery ?? "queue" };
    return once(options, (header, signal) =>
      unwrap(this.api.POST("/v1/conversations/{id}/messages", { params: { path: { id }, header }, body, signal })),
    );
  }

  /**
   * Returns the message once it is final or waits for an answer to its `card`; `state` says which. For a steered
   * message it returns the one whose turn took it in. It outlasts any outage, so bound it with `signal`.
   */
  async wait(sent: Pick<Message, "id" | "conversation_id">, { signal }: { signal?: AbortSignal } = {}): Promise<Message> {
    const params = { path: { id: sent.conversation_id, message: sent.id }, query: { wait: "30s" } };
    for (;;) {
      const message = await retry({ retries: Infinity, timeout: 60_000, signal }, (signal) =>
        unwrap(this.api.GET("/v1/conversations/{id}/messages/{message}", { params, signal })),
      );
      if (message.steered_into) params.path.message = message.steered_into;
      else if (message.finished_at || message.state === "waiting") return message;
    }
  }

  /**
   * Yields a conversation's events with no gap and no repeat, from `after` or from now, until it is deleted.
   * After a `reset`, fetch the transcript and follow again from its `last_event_id`.
   */
  async *follow(id: string, options: FollowOptions & { after?: string } = {}): AsyncGenerator<ConversationEvent, void> {
    const connect = (after: string | undefined, signal: AbortSignal) => {
      const params = { path: { id }, header: after ? { "Last-Event-ID": after } : {} };
      return unwrap(this.api.GET("/v1/conversations/{id}/events", { params, parseAs: "stream", signal }));
    };
    for await (const event of follow<ConversationEvent>(connect, options.after, options)) {
      yield event;
      if (event.event === "deleted") return;
    }
  }

  /** Yields the changes to all conversations. Each connection starts with a `reset`: fetch the list then. */
  followList(options: FollowOptions = {}): AsyncGenerator<ListEvent, void> {
    return follow((_, signal) => unwrap(this.api.GET("/v1/events", { parseAs: "stream", signal })), undefined, options);
  }
}

function once<T>(
  { key = newKey(), retries = 5, signal }: SendOptions,
  request: (header: { "Idempotency-Key": string }, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  if (!/^[ -~]+$/.test(key)) return Promise.reject(new TypeError("The idempotency key must be printable ASCII."));
  return retry({ retries, timeout: sendTimeout, signal }, (signal) => request({ "Idempotency-Key": key }, signal));
}
