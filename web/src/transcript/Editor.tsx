import { unwrap } from "@oar-relay/sdk";
import { useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Entry } from "../state/entry";
import { post } from "../state/outbox";
import { api, explain, hasStatus } from "../state/relay";
import { Button } from "../ui/Button";
import { TextBox } from "../ui/TextBox";

/** Edits a queued message. If the agent got it first, the new text stays here and can go as a new message. */
export function Editor({ entry, onClose }: { entry: Entry; onClose: () => void }) {
  const text = useSignal(entry.message.peek().text);
  const error = useSignal<unknown>();
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => box.current?.focus(), []);

  function save() {
    const call = api.PATCH("/v1/conversations/{id}/messages/{message}", { params: entry.params, body: { text: text.value } });
    return unwrap(call).then(onClose, (failure: unknown) => (error.value = failure));
  }
  function sendAsNew() {
    post({ conversation: entry.params.path.id, text: text.value });
    onClose();
  }
  const tooLate = hasStatus(error.value, 409);
  return (
    <div class="panel editor" onKeyDown={(event) => event.key === "Escape" && !event.isComposing && onClose()}>
      <TextBox
        boxRef={box}
        label="New text"
        value={text.value}
        onInput={(value) => (text.value = value)}
        onEnter={() => void save()}
      />
      {error.value !== undefined && (
        <p class="error" role="alert">
          {explain(error.value)}
        </p>
      )}
      <div class="actions end">
        <Button look="quiet" small action={onClose}>
          Discard
        </Button>
        <Button look="primary" small action={tooLate ? sendAsNew : save}>
          {tooLate ? "Send as a new message" : "Save"}
        </Button>
      </div>
    </div>
  );
}
