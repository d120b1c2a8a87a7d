import type { FileChange, Message } from "@oar-relay/sdk";
import { FileDiff } from "lucide-preact";
import { CopyButton } from "../ui/CopyButton";
import { Fold } from "../ui/Fold";
import { count, formatDuration, formatUsage } from "../ui/format";

function ChangedFiles({ files }: { files: FileChange[] }) {
  const summary = (
    <>
      <FileDiff />
      <span>{count(files.length, "file")} changed</span>
    </>
  );
  return (
    <Fold summary={summary}>
      <ul class="files">
        {files.map(({ path, change }) => (
          <li key={path}>
            <span data-change={change}>{change}</span> <span class="mono">{path}</span>
          </li>
        ))}
      </ul>
    </Fold>
  );
}

/** The foot of a finished turn: what it changed and what it took. */
export function Outcome({ message }: { message: Message }) {
  const { state, reply, duration_ms, usage, changed_files = [], finished_at = "" } = message;
  const figures = [
    state === "stopped" && "Stopped",
    duration_ms !== undefined && formatDuration(duration_ms),
    formatUsage(usage),
  ];
  return (
    <>
      {changed_files.length > 0 && <ChangedFiles files={changed_files} />}
      <footer class="outcome">
        {reply && <CopyButton text={reply} label="Copy reply" />}
        <span title={new Date(finished_at).toLocaleString()}>{figures.filter(Boolean).join(" · ")}</span>
      </footer>
    </>
  );
}
