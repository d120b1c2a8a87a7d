import { signal } from "@preact/signals";
import { formatAge, formatDuration } from "./format";

let ticker: number | undefined;

/** Ticks only while something shows it. */
const now = signal(Date.now(), {
  watched() {
    ticker = setInterval(() => (now.value = Date.now()), 1000);
  },
  unwatched: () => clearInterval(ticker),
});

function since(time: string): number {
  return Math.max(now.value, Date.now()) - Date.parse(time);
}

export function Elapsed({ from }: { from: string }) {
  return <span class="figure">{formatDuration(Math.max(Math.floor(since(from) / 1000), 0) * 1000)}</span>;
}

export function Countdown({ to }: { to: string }) {
  const seconds = Math.ceil(-since(to) / 1000);
  return <span class="figure">{seconds > 0 ? `in ${formatDuration(seconds * 1000)}` : "now"}</span>;
}

export function Age({ of }: { of: string }) {
  return (
    <time dateTime={of} title={new Date(of).toLocaleString()}>
      {formatAge(since(of))}
    </time>
  );
}
