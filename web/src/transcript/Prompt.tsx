import { unwrap, type MessageChange } from "@oar-relay/sdk";
import { useSignal } from "@preact/signals";
import { ArrowDown, ArrowUp, Ban, Clock, CornerLeftUp, Pencil } from "lucide-preact";
import type { Entry } from "../state/entry";
import { api } from "../state/relay";
import type { Thread } from "../state/thread";
import { Button } from "../ui/Button";
import { Bubble } from "./Bubble";
import { Editor } from "./Editor";
import { CancelButton, TryButton, Wait } from "./Wait";

interface Props {
  thread: Thread;
  entry: Entry;
}

function QueueControls({ thread, entry, onEdit }: Props & { onEdit: () => void }) {
  const { id, offered, waits_for } = entry.message.value;
  const queue = thread.queue.value;
  const place = queue.indexOf(id);
  const change = (body: MessageChange) => () =>
    unwrap(api.PATCH("/v1/conversations/{id}/messages/{message}", { params: entry.params, body }));
  return (
    <span class="actions">
      <TryButton thread={thread} entry={entry} />
      {!offered && waits_for !== "steer" && thread.conversation.value?.send_mode === "steer" && (
        <Button look="quiet" small icon={CornerLeftUp} label="Steer into the running turn" action={change({ steer: true })} />
      )}
      {place > 0 && <Button look="quiet" small icon={ArrowUp} label="Move up" action={change({ position: place - 1 })} />}
      {place >= 0 && place < queue.length - 1 && (
        <Button look="quiet" small icon={ArrowDown} label="Move down" action={change({ position: place + 1 })} />
      )}
      {!offered && <Button look="quiet" small icon={Pencil} label="Edit" action={onEdit} />}
      <CancelButton entry={entry} />
    </span>
  );
}

function Status({ thread, entry, onEdit }: Props & { onEdit: () => void }) {
  const { state, attempt, notice, deadline } = entry.message.value;
  if (state === "queued" && attempt === 0) {
    return (
      <div class="prompt-status">
        <span>
          <Clock /> <Wait thread={thread} entry={entry} />
          {deadline && ` · must start by ${new Date(deadline).toLocaleString([], { dateStyle: "short", timeStyle: "short" })}`}
        </span>
        <QueueControls thread={thread} entry={entry} onEdit={onEdit} />
      </div>
    );
  }
  if (state !== "cancelled" && state !== "steered") return null;
  return (
    <div class="prompt-status">
      <span>
        {state === "steered" ? <CornerLeftUp /> : <Ban />} {state === "steered" ? "Steered into the turn above" : notice}
      </span>
    </div>
  );
}

export function Prompt({ thread, entry }: Props) {
  const editing = useSignal(false);
  if (editing.value) return <Editor entry={entry} onClose={() => (editing.value = false)} />;
  return (
    <div class="prompt">
      <Bubble text={entry.message.value.text} />
      <Status thread={thread} entry={entry} onEdit={() => (editing.value = true)} />
    </div>
  );
}
