import { attempt } from "../state/toasts";

const examples = [
  ["/ask", "Answer a question"],
  ["/permission make", "Allow a command"],
  ["/plan", "Approve a plan"],
  ["/sleep 30s", "Steer a running turn"],
  ["/stream 100 20ms", "Stream a reply"],
  ["/background 20s", "Leave a task running"],
  ["/compact 5s", "See a compaction"],
  ["/fail", "See a retry"],
  ["/crash", "Crash the agent"],
  ["/hang", "Stop a silent turn"],
  ["/limit 30s", "Hit a usage limit"],
  ["Hello", "Say hello"],
] as const;

/** The demo agent's scripts. */
export function Examples({ onPick }: { onPick: (text: string) => unknown }) {
  return (
    <section class="examples" aria-label="Examples">
      <p class="muted">The demo agent follows a script and calls no model. Try one:</p>
      <div>
        {examples.map(([script, title]) => (
          <button key={script} type="button" onClick={() => void attempt(() => onPick(script))}>
            {title} <small class="mono clip">{script}</small>
          </button>
        ))}
      </div>
    </section>
  );
}
