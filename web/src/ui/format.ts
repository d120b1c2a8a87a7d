import type { Usage } from "@oar-relay/sdk";

export function count(n: number, noun: string): string {
  return `${n} ${noun}${n === 1 ? "" : "s"}`;
}

export function formatDuration(ms: number): string {
  if (ms > 0 && ms < 1000) return `${Math.ceil(ms)} ms`;
  if (ms < 9950) return `${Number((ms / 1000).toFixed(1))} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return seconds % 60 ? `${minutes} min ${seconds % 60} s` : `${minutes} min`;
  const hours = Math.floor(minutes / 60);
  return minutes % 60 ? `${hours} h ${minutes % 60} min` : `${hours} h`;
}

export function formatAge(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes} min`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / (24 * 60))} d`;
}

export function formatCost(usd: number): string {
  return `$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`;
}

const formatTokens = (tokens: number) => tokens.toLocaleString("en", { notation: "compact" });

/** Empty if the agent has reported nothing. */
export function formatUsage({ cost_usd, input_tokens, output_tokens }: Usage = {}): string {
  const figures = [
    cost_usd !== undefined && formatCost(cost_usd),
    input_tokens !== undefined && `${formatTokens(input_tokens)} in`,
    output_tokens !== undefined && `${formatTokens(output_tokens)} out`,
  ];
  return figures.filter(Boolean).join(" · ");
}

export function lastSegment(path: string): string {
  return path.split(/[/\\]/).findLast(Boolean) ?? path;
}
