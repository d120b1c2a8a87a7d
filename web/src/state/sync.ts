import type { ConnectionState } from "@oar-relay/sdk";
import { effect, signal, untracked } from "@preact/signals";
import { pace, wakeUps } from "./tabs";

const pollMs = 3000;

/** False from a request that got no answer until one that does. */
export const reachable = signal(true);

export function noteConnection(state: ConnectionState) {
  if (state !== "connecting") reachable.value = state === "open";
}

export function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

export interface Source {
  fetch(signal: AbortSignal): Promise<void>;
  /** Applies events for as long as it can. */
  stream(signal: AbortSignal): Promise<void>;
}

async function run(source: Source, way: keyof Source, signal: AbortSignal) {
  while (!signal.aborted) {
    try {
      await source[way](signal);
      if (way === "stream") continue;
      reachable.value = true;
    } catch (error) {
      if (error !== signal.reason) reachable.value = false;
    }
    await pause(pollMs);
  }
}

/** Keeps a source up to date at this tab's pace, until the returned function is called. */
export function keepInSync(source: Source): () => void {
  return effect(() => {
    const [now] = [pace.value, wakeUps.value];
    const stop = new AbortController();
    if (now !== "rest") untracked(() => void run(source, now === "stream" ? "stream" : "fetch", stop.signal));
    return () => stop.abort();
  });
}
