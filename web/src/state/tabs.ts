// A browser opens six HTTP/1.1 connections to a host, and a tab that streams holds two. So only the two tabs that were
// used last stream. The others poll while they are in view, and rest while they are not.

import { newKey } from "@oar-relay/sdk";
import { computed, signal } from "@preact/signals";

export type Pace = "stream" | "poll" | "rest";

interface Word {
  tab: string;
  /** When the tab was last used, or 0 if it has gone. */
  usedAt: number;
}

const streamingTabs = 2;
const self = newKey();
const channel = new BroadcastChannel("tabs");
const others = new Map<string, number>();
const usedSince = signal(0);
const visible = signal(!document.hidden);
let usedAt = 0;

export const pace = computed<Pace>(() => {
  if (usedSince.value < streamingTabs) return "stream";
  return visible.value ? "poll" : "rest";
});

/** Counts the moments after which a connection that looks open may be dead. */
export const wakeUps = signal(0);

function rank() {
  usedSince.value = usedAt ? [...others.values()].filter((time) => time > usedAt).length : Infinity;
}

function announce(time: number) {
  usedAt = time;
  channel.postMessage({ tab: self, usedAt } satisfies Word);
  rank();
}

function markUsed() {
  announce(Math.max(Date.now(), ...others.values()) + 1);
}

export function watchTabs() {
  channel.onmessage = ({ data }: MessageEvent<Word>) => {
    if (data.usedAt) others.set(data.tab, data.usedAt);
    else others.delete(data.tab);
    rank();
  };
  for (const type of ["pageshow", "focus", "pointerdown", "keydown"]) {
    addEventListener(type, () => usedSince.value > 0 && markUsed());
  }
  addEventListener("pagehide", () => announce(0));
  document.addEventListener("freeze", () => announce(0));
  document.addEventListener("visibilitychange", () => {
    visible.value = !document.hidden;
    if (document.hidden) return;
    markUsed();
    wakeUps.value++;
  });
  addEventListener("online", () => wakeUps.value++);
  markUsed();
}
