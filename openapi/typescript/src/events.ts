import { createParser, type EventSourceMessage } from "eventsource-parser";
import { backOff, isTransient, Watchdog } from "./retry.js";
import type { operations } from "./schema.js";

export type ConversationEvent = operations["watchConversation"]["responses"][200]["content"]["text/event-stream"];
export type ListEvent = operations["watchConversations"]["responses"][200]["content"]["text/event-stream"];

export type ConnectionState = "connecting" | "open" | "reconnecting";

export interface FollowOptions {
  /** Ends the iteration, without an error. */
  signal?: AbortSignal;
  /** Called at each change. With `reconnecting` comes the error, unless the relay just ended the stream. */
  onState?: (state: ConnectionState, error?: unknown) => void;
  /** After how many milliseconds of silence the connection counts as dead. The relay speaks every 15 s; the default is 35 s. */
  silence?: number;
}

type Connect = (after: string | undefined, signal: AbortSignal) => Promise<ReadableStream<Uint8Array> | null>;

/** Yields a stream's events across reconnects. Only a refusal, such as 401 or 404, throws. */
export async function* follow<Event>(
  connect: Connect,
  after: string | undefined,
  options: FollowOptions,
): AsyncGenerator<Event, void> {
  const { signal, onState, silence = 35_000 } = options;
  let state: ConnectionState | undefined;
  const enter = (next: ConnectionState, error?: unknown) => {
    if (state !== next && !signal?.aborted) onState?.((state = next), error);
  };

  enter("connecting");
  for (let failures = 0; !signal?.aborted; failures++) {
    const watchdog = new Watchdog(signal);
    let failure: unknown;
    try {
      const body = await watchdog.within(silence, connect(after, watchdog.signal));
      enter("open");
      const parsed: EventSourceMessage[] = [];
      const parser = createParser({ onEvent: (event) => parsed.push(event) });
      let opening = "";
      for await (const text of read(body, watchdog, silence)) {
        // A stream from now opens with an id that has no event, which the parser does not report.
        if (after === undefined && opening.length < 200) after = /^id: (.+)\r?\n\r?\n/.exec((opening += text))?.[1];
        parser.feed(text);
        for (const { id, event, data } of parsed.splice(0)) {
          if (signal?.aborted) return;
          after = id;
          failures = 0;
          yield { id, event, data: JSON.parse(data) as unknown } as Event;
        }
        if (text.startsWith(": ping")) failures = 0;
      }
    } catch (error) {
      if (!signal?.aborted && !isTransient(error)) throw error;
      failure = error;
    } finally {
      watchdog.close();
    }
    enter("reconnecting", failure);
    await backOff(failures, signal);
  }
}

async function* read(body: ReadableStream<Uint8Array> | null, watchdog: Watchdog, silence: number): AsyncGenerator<string, void> {
  const reader = body?.getReader();
  const decoder = new TextDecoder();
  while (reader) {
    const { done, value } = await watchdog.within(silence, reader.read());
    if (done) return;
    yield decoder.decode(value, { stream: true });
  }
}
