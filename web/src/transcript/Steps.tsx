import { useSignal } from "@preact/signals";
import { Ban, Brain, Check, Info, ListTree, LoaderCircle, MessageSquare, X } from "lucide-preact";
import { CodeBlock } from "../markdown/CodeBlock";
import type { Step } from "../state/entry";
import { Button } from "../ui/Button";
import { Fold } from "../ui/Fold";
import { count, formatDuration } from "../ui/format";
import { useShortPath } from "./workspace";

const marks = {
  running: <LoaderCircle class="spin good" role="img" aria-label="Running" />,
  done: <Check class="good" role="img" aria-label="Done" />,
  failed: <X class="error" role="img" aria-label="Failed" />,
  interrupted: <Ban role="img" aria-label="Interrupted" />,
};

/** A run of this many routine steps is folded into one line. */
const minFolded = 3;
/** Of more notices in one place, the older ones count as routine. */
const maxNotices = 3;

/** Under a call, a notice is what the subagent said. */
function Notice({ step: { summary, output, parent } }: { step: Step }) {
  const whole = useSignal(false);
  return (
    <div class="note">
      {parent === undefined ? <Info /> : <MessageSquare />}
      <p class="plain">
        {whole.value ? output : summary}{" "}
        {output && !whole.value && (
          <Button look="quiet" small action={() => (whole.value = true)}>
            Show all
          </Button>
        )}
      </p>
    </div>
  );
}

function Thought({ step: { summary, output } }: { step: Step }) {
  const line = (
    <>
      <Brain />
      <b>Thought</b>
      <span class="clip">{summary}</span>
    </>
  );
  return (
    <Fold summary={line}>
      <p class="plain muted">{output}</p>
    </Fold>
  );
}

function Call({ step }: { step: Step }) {
  const { tool, summary, status = "done", input, output, started_at, ended_at, steps } = step;
  const short = useShortPath();
  const line = (
    <>
      {marks[status]}
      <b>{tool}</b>
      <span class="clip mono">{short(summary)}</span>
    </>
  );
  return (
    <>
      <Fold summary={line}>
        {input ? (
          <CodeBlock code={input} label="Input" language={input.startsWith("{") ? "json" : undefined} wrap />
        ) : (
          <p class="plain mono">{summary}</p>
        )}
        {output && <CodeBlock code={output} label="Output" fromEnd />}
        {ended_at && <small>Took {formatDuration(Date.parse(ended_at) - Date.parse(started_at))}</small>}
      </Fold>
      {steps.length > 0 && (
        <div class="subagent" role="group" aria-label={`Subagent: ${summary}`}>
          <Steps steps={steps} />
        </div>
      )}
    </>
  );
}

function row(step: Step) {
  const Row = step.kind === "notice" ? Notice : step.kind === "thinking" ? Thought : Call;
  return <Row key={step.index} step={step} />;
}

function Folded({ steps }: { steps: Step[] }) {
  const summary = (
    <>
      <ListTree />
      <b>{count(steps.length, "step")}</b>
      <span class="clip">{[...new Set(steps.flatMap((step) => step.tool ?? []))].join(", ")}</span>
    </>
  );
  return <Fold summary={summary}>{steps.map(row)}</Fold>;
}

/** The last step, the latest notices and the calls that have a subagent stay in view. */
export function Steps({ steps }: { steps: Step[] }) {
  const notices = steps.filter((step) => step.kind === "notice" && step.parent === undefined).slice(-maxNotices);
  const rows = [];
  let start = 0;
  for (const [at, step] of steps.entries()) {
    if (at < steps.length - 1 && step.steps.length === 0 && !notices.includes(step)) continue;
    const routine = steps.slice(start, at);
    rows.push(...(routine.length < minFolded ? routine.map(row) : [<Folded key={`from ${start}`} steps={routine} />]), row(step));
    start = at + 1;
  }
  return <div class="steps">{rows}</div>;
}
