// A message is kept in the browser until the relay has it. Its idempotency key makes it harmless when a reload or a
// second tab sends it again.

import { newKey, RelayError, unwrap, type Delivery, type Message } from "@oar-relay/sdk";
import { signal } from "@preact/signals";
import { api } from "./relay";
import { keep, loadAll } from "./storage";
import { reachable } from "./sync";
import { wakeUps } from "./tabs";

export interface Letter {
  key: string;
  order: number;
  conversation: string;
  text: string;
  delivery?: Delivery;
  /** Why the relay would not take it. It stays, so that the text is not lost. */
  refusal?: string;
}

const prefix = "outbox:";
const retryMs = 3000;
const sendTimeoutMs = 120_000;
const read = () => (loadAll(prefix) as Letter[]).sort((a, b) => a.order - b.order);

export const outbox = signal(read());
/** The key of the letter that is on its way. */
export const sending = signal<string>();
/** The last try got no answer. */
export const stalled = signal(false);
/** Those who show a message before its event comes. */
export const onDelivered = new Set<(message: Message) => void>();

function store(key: string, letter: Letter | undefined): boolean {
  const kept = keep(prefix + key, letter);
  outbox.value = read();
  return kept;
}

export function post(letter: Pick<Letter, "conversation" | "text" | "delivery">) {
  const key = newKey();
  const order = Math.max(Date.now(), (read().at(-1)?.order ?? 0) + 1);
  if (!store(key, { ...letter, key, order })) throw new Error("This browser has no room left to keep the message.");
}

export function discard(letter: Letter) {
  store(letter.key, undefined);
}

export function postAgain(letter: Letter) {
  store(letter.key, { ...letter, refusal: undefined });
}

function isRefusal(error: unknown): error is RelayError {
  return error instanceof RelayError && error.status < 500 && ![401, 408, 429].includes(error.status);
}

async function deliver(letter: Letter, signal: AbortSignal) {
  const { conversation, text, delivery, key } = letter;
  sending.value = key;
  try {
    // The SDK's own send would queue a letter that names no delivery, where the conversation's default is meant.
    const message = await unwrap(
      api.POST("/v1/conversations/{id}/messages", {
        params: { path: { id: conversation }, header: { "Idempotency-Key": key } },
        body: { text, delivery },
        signal: AbortSignal.any([signal, AbortSignal.timeout(sendTimeoutMs)]),
      }),
    );
    for (const listener of onDelivered) listener(message);
    discard(letter);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    store(key, { ...letter, refusal: error.message });
  } finally {
    sending.value = undefined;
  }
}

/** Sends the letters, oldest first, until the returned function is called. */
export function runOutbox(): () => void {
  let request: AbortController | undefined;
  let timer: number | undefined;
  let running = true;

  async function flush() {
    const letter = read().find(({ refusal }) => !refusal);
    if (!letter) stalled.value = false;
    if (!running || request || !letter) return;
    clearTimeout(timer);
    request = new AbortController();
    try {
      await deliver(letter, request.signal);
      stalled.value = false;
    } catch {
      stalled.value = !request.signal.aborted;
    }
    request = undefined;
    timer = setTimeout(() => void flush(), stalled.value ? retryMs : 0);
  }

  const reread = ({ key }: StorageEvent) => {
    if (key?.startsWith(prefix)) outbox.value = read();
  };
  addEventListener("storage", reread);
  // When the connection changes, the request under way may never be answered.
  const startOver = () => {
    request?.abort();
    void flush();
  };
  const subscriptions = [wakeUps.subscribe(startOver), reachable.subscribe(startOver), outbox.subscribe(() => void flush())];
  return () => {
    running = false;
    removeEventListener("storage", reread);
    for (const unsubscribe of subscriptions) unsubscribe();
  };
}
