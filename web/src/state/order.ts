import type { Message } from "@oar-relay/sdk";

/** When a message had its turn, or ended without one. Turns that ran between its attempts come before it. */
function timeOf({ state, attempt, started_at, finished_at }: Message, starts: number[]): number | undefined {
  const first = started_at ?? finished_at;
  if (!first) return undefined;
  if (attempt <= 1 && state !== "queued") return Date.parse(first);
  const end = finished_at ? Date.parse(finished_at) : Infinity;
  return starts.reduce((latest, start) => (start < end ? Math.max(latest, start + 0.5) : latest), Date.parse(first));
}

/** Puts messages in the order in which they ran, each followed by those that it took in, and then the queue. */
export function inRunOrder(messages: Message[], queue: readonly string[]): Message[] {
  const byId = new Map(messages.map((message) => [message.id, message]));
  const places = new Map(queue.map((id, place) => [id, place]));
  const starts = messages.flatMap(({ started_at }) => (started_at ? [Date.parse(started_at)] : []));
  const rank = (message: Message): [number, number] => {
    const time = timeOf(byId.get(message.steered_into ?? "") ?? message, starts);
    return time ? [time, message.steered_into ? message.seq : 0] : [Number.MAX_VALUE, places.get(message.id) ?? -1];
  };
  return messages
    .map((message) => ({ message, rank: rank(message) }))
    .sort((a, b) => a.rank[0] - b.rank[0] || a.rank[1] - b.rank[1] || a.message.seq - b.message.seq)
    .map(({ message }) => message);
}
