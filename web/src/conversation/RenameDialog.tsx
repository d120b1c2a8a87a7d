import type { Conversation } from "@oar-relay/sdk";
import { useSignal } from "@preact/signals";
import { explain } from "../state/relay";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { update } from "./calls";

export function RenameDialog({ conversation, onClose }: { conversation: Conversation; onClose: () => void }) {
  const title = useSignal(conversation.title);
  const error = useSignal("");
  function submit(event: Event) {
    event.preventDefault();
    update(conversation, { title: title.value }).then(onClose, (failure: unknown) => (error.value = explain(failure)));
  }
  return (
    <Dialog title="Rename" onClose={onClose}>
      <form class="stack" onSubmit={submit}>
        <input
          type="text"
          aria-label="Title"
          required
          value={title}
          onFocus={(event) => event.currentTarget.select()}
          onInput={(event) => (title.value = event.currentTarget.value)}
        />
        {error.value && (
          <p class="error" role="alert">
            {error}
          </p>
        )}
        <div class="actions end">
          <Button action={onClose}>Cancel</Button>
          <Button type="submit" look="primary">
            Save
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
