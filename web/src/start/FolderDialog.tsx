import { unwrap, type FolderListing } from "@oar-relay/sdk";
import { useSignal } from "@preact/signals";
import { CornerLeftUp, Folder, FolderGit2 } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { api, explain } from "../state/relay";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";

interface Props {
  start: string;
  pool: string | undefined;
  onPick: (path: string) => void;
  onClose: () => void;
}

/** Browses the folders of a worker. */
export function FolderDialog({ start, pool, onPick, onClose }: Props) {
  const wanted = useSignal(start);
  const listing = useSignal<FolderListing>();
  const error = useSignal("");
  const path = wanted.value;
  useEffect(() => {
    const stop = new AbortController();
    unwrap(api.GET("/v1/folders", { params: { query: { pool, path: path || undefined } }, signal: stop.signal })).then(
      (found) => {
        listing.value = found;
        error.value = "";
      },
      (failure: unknown) => {
        if (stop.signal.aborted) return;
        if (!listing.value && path)
          wanted.value = ""; // what was typed is no folder, so start at home
        else error.value = explain(failure);
      },
    );
    return () => stop.abort();
  }, [path, pool, wanted, listing, error]);

  const { path: here = "", parent, folders = [], truncated } = listing.value ?? {};
  return (
    <Dialog title="Choose a folder" onClose={onClose}>
      <div class="folder-path">
        <Button small icon={CornerLeftUp} label="Parent folder" disabled={!parent} action={() => (wanted.value = parent ?? "")} />
        <span class="mono">{here}</span>
      </div>
      <div class="folders">
        {folders.map((folder) => (
          <button key={folder.path} type="button" class="menu-item" onClick={() => (wanted.value = folder.path)}>
            {folder.git ? <FolderGit2 class="good" /> : <Folder />}
            <span>{folder.name}</span>
          </button>
        ))}
        {here && folders.length === 0 && <p class="empty">No folders in here.</p>}
        {truncated && <p class="empty">There are more. Type the path of one that is not shown.</p>}
      </div>
      {error.value && (
        <p class="error" role="alert">
          {error}
        </p>
      )}
      <div class="actions end">
        <Button action={onClose}>Cancel</Button>
        <Button look="primary" disabled={!here} action={() => onPick(here)}>
          Use this folder
        </Button>
      </div>
    </Dialog>
  );
}
