import { Relay, RelayError } from "@oar-relay/sdk";
import { signal } from "@preact/signals";

/** Undefined until the relay has said. */
export const signedIn = signal<boolean>();

export const relay = new Relay({
  async fetch(request) {
    const response = await fetch(request);
    if (response.status === 401) signedIn.value = false;
    return response;
  },
});

export const { api } = relay;

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof RelayError && error.status === status;
}

export function explain(error: unknown): string {
  if (error instanceof TypeError) return "The relay cannot be reached.";
  return error instanceof Error ? error.message : String(error);
}

/** Bounds a read, which would otherwise hang on a connection that died silently. */
export function inTime(signal: AbortSignal): AbortSignal {
  return AbortSignal.any([signal, AbortSignal.timeout(30_000)]);
}
