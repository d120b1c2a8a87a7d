import { useSignal } from "@preact/signals";
import { FolderOpen } from "lucide-preact";
import { Button } from "../ui/Button";
import { Segments } from "../ui/fields";
import { FolderDialog } from "./FolderDialog";

export interface Place {
  kind: "new" | "folder" | "repo";
  path: string;
  ref: string;
}

const kinds = [
  ["new", "New folder"],
  ["folder", "Folder"],
  ["repo", "Repository"],
] as const;

const hints = {
  new: "The agent starts in an empty folder of its own.",
  folder: "The agent works right in this folder on the worker.",
  repo: "The agent gets a git worktree and a branch of its own.",
};

interface Props {
  place: Place;
  pool: string | undefined;
  onChange: (place: Place) => void;
}

export function WorkspacePicker({ place, pool, onChange }: Props) {
  const browsing = useSignal(false);
  const change = (part: Partial<Place>) => onChange({ ...place, ...part });
  const input = (field: "path" | "ref", label: string, placeholder: string) => (
    <input
      type="text"
      aria-label={label}
      placeholder={placeholder}
      autocapitalize="off"
      spellcheck={false}
      value={place[field]}
      onInput={(event) => change({ [field]: event.currentTarget.value })}
    />
  );
  function pick(path: string) {
    change({ path });
    browsing.value = false;
  }
  return (
    <div class="stack tight">
      <Segments label="Workspace" value={place.kind} options={kinds} onChange={(kind) => change({ kind })} />
      {place.kind !== "new" && (
        <div class="input-group">
          {place.kind === "repo"
            ? input("path", "Repository address", "Path or URL")
            : input("path", "Folder path", "/path/to/project")}
          <Button icon={FolderOpen} label="Browse" action={() => (browsing.value = true)} />
        </div>
      )}
      {place.kind === "repo" && input("ref", "Ref", "Branch, tag or commit (optional)")}
      <small>{hints[place.kind]}</small>
      {browsing.value && <FolderDialog start={place.path} pool={pool} onPick={pick} onClose={() => (browsing.value = false)} />}
    </div>
  );
}
