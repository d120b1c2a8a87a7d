import type { ConnectionState, FollowOptions } from "@oar-relay/sdk";
import { computed, effect, signal, untracked } from "@preact/signals";
import { pace, wakeUps } from "./tabs";

const pollMs = 3000;

export type StreamOptions = Required<Pick<FollowOptions, "signal" | "onState">>;

/** Something on the relay of which the page holds a copy. */
export interface Source {
  fetch(signal: AbortSignal): Promise<void>;
  /** Applies events for as long as it can. */
  stream(options: StreamOptions): Promise<void>;
}

/** The sources whose last request got no answer. */
const cutOff = signal<readonly Source[]>([]);

export const reachable = computed(() => cutOff.value.length === 0);

function mark(source: Source, answered: boolean) {
  const others = cutOff.peek().filter((other) => other !== source);
  cutOff.value = answered ? others : [...others, source];
}

async function run(source: Source, streams: boolean, signal: AbortSignal) {
  const onState = (state: ConnectionState) => state !== "connecting" && mark(source, state === "open");
  while (!signal.aborted) {
    try {
      if (streams) {
        await source.stream({ signal, onState });
        continue;
      }
      await source.fetch(signal);
      mark(source, true);
    } catch (error) {
      if (error !== signal.reason) mark(source, false);
    }
    await new Promise((resolve) => setTimeout(resolve, pollMs));
  }
}

/** Keeps a source up to date at this tab's pace, until the returned function is called. Each wake-up starts afresh. */
export function keepInSync(source: Source): () => void {
  const dispose = effect(() => {
    const [now] = [pace.value, wakeUps.value];
    const stop = new AbortController();
    if (now !== "rest") untracked(() => void run(source, now === "stream", stop.signal));
    return () => stop.abort();
  });
  return () => {
    dispose();
    mark(source, true);
  };
}
