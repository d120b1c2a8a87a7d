import { RelayError } from "./error.js";

/** Whether the same request may fare better later. Fetch reports a network failure as a TypeError. */
export function isTransient(error: unknown): boolean {
  if (error instanceof RelayError) return [408, 429, 502, 503, 504].includes(error.status);
  return error instanceof TypeError || (error instanceof DOMException && error.name === "TimeoutError");
}

/** Waits after a number of failures in a row: up to a quarter of a second at first, doubling to five seconds. */
export function backOff(failures: number, signal?: AbortSignal): Promise<void> {
  const delay = Math.min(250 * 2 ** failures, 5000) * (1 - Math.random() / 4);
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : delay);
    signal?.addEventListener("abort", wake);
  });
}

/** Aborts a request when its caller does, or when the relay takes too long. */
export class Watchdog {
  readonly #controller = new AbortController();
  readonly #caller: AbortSignal | undefined;
  readonly #abort = () => {
    this.#controller.abort(this.#caller?.reason);
  };
  readonly signal = this.#controller.signal;

  constructor(caller?: AbortSignal) {
    this.#caller = caller;
    caller?.addEventListener("abort", this.#abort);
  }

  async within<T>(milliseconds: number, work: Promise<T>): Promise<T> {
    const timer = setTimeout(() => {
      this.#controller.abort(new DOMException("The relay did not answer in time.", "TimeoutError"));
    }, milliseconds);
    try {
      return await work;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Ends the request, if it is still open. */
  close(): void {
    this.#caller?.removeEventListener("abort", this.#abort);
    this.#abort();
  }
}

interface Policy {
  retries: number;
  /** For each try, in milliseconds. */
  timeout: number;
  signal: AbortSignal | undefined;
}

/** Makes a request that is safe to repeat until it gets a definite answer. */
export async function retry<T>({ retries, timeout, signal }: Policy, request: (signal: AbortSignal) => Promise<T>): Promise<T> {
  for (let failures = 0; ; failures++) {
    signal?.throwIfAborted();
    const watchdog = new Watchdog(signal);
    try {
      return await watchdog.within(timeout, request(watchdog.signal));
    } catch (error) {
      if (failures >= retries || !isTransient(error)) throw error;
    } finally {
      watchdog.close();
    }
    await backOff(failures, signal);
  }
}
