import { unwrap, type Conversation, type ConversationEvent, type Message } from "@oar-relay/sdk";
import { batch, computed, signal } from "@preact/signals";
import { Entry } from "./entry";
import { inRunOrder } from "./order";
import { api, hasStatus, inTime, relay } from "./relay";
import type { Source, StreamOptions } from "./sync";

const firstPage = 20;
const laterPage = 50;

/** One conversation and the newest part of its transcript, kept up to date. */
export class Thread implements Source {
  readonly conversation = signal<Conversation>();
  /** The conversation was deleted, or never was. */
  readonly gone = signal(false);
  /** Leads to the messages before those that are loaded. */
  readonly cursor = signal<string>();
  /** The ids of the queued messages, in order. No event says that a message moved up, so its `position` goes stale. */
  readonly queue = signal<readonly string[]>([]);
  readonly #entries = signal<ReadonlyMap<string, Entry>>(new Map());
  /** The last event that is applied. */
  #after: string | undefined;

  readonly transcript = computed(() => {
    const entries = this.#entries.value;
    const messages = [...entries.values()].map((entry) => entry.message.value);
    return inRunOrder(messages, this.queue.value).flatMap(({ id }) => entries.get(id) ?? []);
  });

  /** Whether a subagent may be at work, whose steps outlast the turn that started it. */
  readonly working = computed(() => {
    const { busy, tasks = [] } = this.conversation.value ?? {};
    return !!busy || tasks.some((task) => task.status === "running");
  });

  constructor(readonly id: string) {}

  get params() {
    return { path: { id: this.id } };
  }

  async fetch(signal: AbortSignal) {
    try {
      await this.#fetch(signal);
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      this.gone.value = true;
    }
  }

  async stream({ signal, onState }: StreamOptions) {
    if (this.#after === undefined) await this.fetch(signal);
    if (this.gone.value) return;
    try {
      for await (const event of relay.follow(this.id, { after: this.#after, signal, onState })) {
        this.#after = batch(() => this.#apply(event)) ? event.id : undefined;
        if (this.#after === undefined) return;
      }
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      this.gone.value = true;
    }
  }

  async loadEarlier() {
    const cursor = this.cursor.value;
    const page = await this.#page(laterPage, cursor);
    if (cursor !== this.cursor.value) return;
    batch(() => {
      this.add(...page.items);
      this.cursor.value = page.next_cursor ?? undefined;
    });
  }

  /** Takes in the messages that are new here. The others are left to their events, which may be ahead of a call's answer. */
  add(...messages: Message[]) {
    const known = this.#entries.peek();
    const added = messages.filter(({ id }) => !known.has(id));
    if (added.length === 0) return;
    batch(() => {
      this.#entries.value = new Map([...known, ...added.map((message) => [message.id, new Entry(message)] as const)]);
      for (const message of added) this.#place(message);
    });
  }

  #page(limit: number, cursor: string | undefined, signal?: AbortSignal) {
    const params = { ...this.params, query: { limit, cursor } };
    return unwrap(api.GET("/v1/conversations/{id}/messages", { params, signal: signal && inTime(signal) }));
  }

  async #fetch(signal: AbortSignal) {
    const known = this.#entries.peek();
    const newest = await this.#page(Math.min(Math.max(known.size, firstPage), 500), undefined, signal);
    // Fetched second, so that it is no older than the event from which the stream starts.
    const conversation = await unwrap(api.GET("/v1/conversations/{id}", { params: this.params, signal: inTime(signal) }));
    let { items, next_cursor: cursor } = newest;
    // A long queue pushes the running turn off the first page.
    const unfinished = conversation.queued + Number(conversation.busy);
    while (cursor && items.filter((message) => !message.finished_at && !message.steered_into).length < unfinished) {
      const page = await this.#page(laterPage, cursor, signal);
      items = [...page.items, ...items];
      cursor = page.next_cursor;
      if (page.items.every((message) => message.finished_at)) break;
    }
    signal.throwIfAborted();
    this.#after = newest.last_event_id;
    batch(() => {
      for (const message of items) known.get(message.id)?.replace(message);
      this.#entries.value = new Map(items.map((message) => [message.id, known.get(message.id) ?? new Entry(message)]));
      const queued = items.flatMap(({ id, position }) => (position === undefined ? [] : [{ id, position }]));
      this.queue.value = queued.sort((a, b) => a.position - b.position).map(({ id }) => id);
      this.conversation.value = conversation;
      this.cursor.value = cursor ?? undefined;
    });
  }

  #place({ id, position }: Message) {
    const queue = this.queue.peek();
    if (queue.indexOf(id) === (position ?? -1)) return;
    const others = queue.filter((other) => other !== id);
    this.queue.value = position === undefined ? others : others.toSpliced(position, 0, id);
  }

  /** A message that waited to steer a turn outlives it as an ordinary one, which no event of its own says. */
  #endWaitsToSteer() {
    for (const id of this.queue.peek()) {
      const entry = this.#entries.peek().get(id);
      if (entry?.message.peek().waits_for === "steer") entry.replace({ ...entry.message.peek(), waits_for: "turn" });
    }
  }

  /** Returns false if something was missed, so that the transcript has to be fetched again. */
  #apply({ event, data }: ConversationEvent): boolean {
    const entries = this.#entries.peek();
    switch (event) {
      case "message":
        entries.get(data.id)?.replace(data);
        this.add(data);
        this.#place(data);
        return true;
      case "delta":
        return entries.get(data.message_id)?.append(data) ?? true;
      case "activity":
        entries.get(data.message_id)?.record([data]);
        return true;
      case "conversation":
        if (!data.turn || data.turn !== this.conversation.peek()?.turn) this.#endWaitsToSteer();
        this.conversation.value = data;
        return true;
      case "deleted":
        this.gone.value = true;
        return true;
      case "reset":
        return false;
      default: // from a newer relay
        return true;
    }
  }
}
