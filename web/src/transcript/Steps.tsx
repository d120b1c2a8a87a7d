import type { Activity } from "@oar-relay/sdk";
import { Ban, Check, Info, ListTree, LoaderCircle, X } from "lucide-preact";
import { CodeBlock } from "../markdown/CodeBlock";
import { Fold } from "../ui/Fold";
import { count, formatDuration } from "../ui/format";
import { useShortPath } from "./workspace";

const marks = {
  running: <LoaderCircle class="spin good" role="img" aria-label="Running" />,
  done: <Check class="good" role="img" aria-label="Done" />,
  failed: <X class="error" role="img" aria-label="Failed" />,
  interrupted: <Ban role="img" aria-label="Interrupted" />,
};

/** A run of more steps than this is folded into one line. */
const maxUnfolded = 3;

function Step({ step }: { step: Activity }) {
  const { kind, tool, summary, status = "done", input, output, started_at, ended_at } = step;
  const short = useShortPath();
  if (kind === "notice") {
    return (
      <p class="note">
        <Info /> {summary}
      </p>
    );
  }
  const line = (
    <>
      {marks[status]}
      <b>{tool}</b>
      <span class="clip mono">{short(summary)}</span>
    </>
  );
  return (
    <Fold summary={line}>
      {input ? (
        <CodeBlock code={input} label="Input" language={input.startsWith("{") ? "json" : undefined} wrap />
      ) : (
        <p class="plain mono">{summary}</p>
      )}
      {output && <CodeBlock code={output} label="Output" />}
      {ended_at && <small>Took {formatDuration(Date.parse(ended_at) - Date.parse(started_at))}</small>}
    </Fold>
  );
}

export function Steps({ steps }: { steps: Activity[] }) {
  const rows = steps.map((step) => <Step key={step.index} step={step} />);
  const folded = steps.length > maxUnfolded ? steps.slice(0, -1) : [];
  const summary = (
    <>
      <ListTree />
      <b>{count(folded.length, "step")}</b>
      <span class="clip">{[...new Set(folded.flatMap((step) => step.tool ?? []))].join(", ")}</span>
    </>
  );
  return (
    <div class="steps">
      {folded.length > 0 && <Fold summary={summary}>{rows.slice(0, folded.length)}</Fold>}
      {rows.slice(folded.length)}
    </div>
  );
}
