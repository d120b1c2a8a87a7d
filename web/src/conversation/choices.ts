import type { Delivery, Mode } from "@oar-relay/sdk";

export interface Choice {
  label: string;
  hint: string;
}

export const modes: Record<Mode, Choice> = {
  plan: { label: "Plan", hint: "Changes nothing until you approve a plan." },
  ask: { label: "Ask", hint: "Clarifies first, and asks before any change." },
  agent: { label: "Agent", hint: "Edits its workspace, and asks before other risky tools." },
  autopilot: { label: "Autopilot", hint: "Runs any tool, and asks only when blocked." },
};

export const deliveries: Record<Delivery, Choice> = {
  auto: { label: "Automatic", hint: "Steers the running turn, or else waits." },
  queue: { label: "Queue", hint: "Waits for a turn of its own." },
  interrupt: { label: "Interrupt", hint: "Stops the running turn and runs next." },
  reject: { label: "Only if idle", hint: "Is refused while the conversation is busy." },
};

export function optionsOf<T extends string>(choices: Record<T, Choice>) {
  return (Object.keys(choices) as T[]).map((value) => [value, choices[value].label] as const);
}
