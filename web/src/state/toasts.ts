import { signal } from "@preact/signals";
import { explain } from "./relay";

export interface Toast {
  text: string;
  failed: boolean;
}

export const toasts = signal<Toast[]>([]);

export function dismiss(toast: Toast) {
  toasts.value = toasts.value.filter((other) => other !== toast);
}

export function toast(text: string, { failed = false } = {}) {
  const added = { text, failed };
  toasts.value = [...toasts.value.filter((other) => other.text !== text).slice(-2), added];
  setTimeout(() => dismiss(added), failed ? 10_000 : 5000);
}

/** Does what the user asked for, and tells them if it fails. */
export async function attempt(action: () => unknown): Promise<void> {
  try {
    await action();
  } catch (error) {
    toast(explain(error), { failed: true });
  }
}
