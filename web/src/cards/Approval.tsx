import type { CardAnswer, CardKind } from "@oar-relay/sdk";
import { useSignal } from "@preact/signals";
import { Button } from "../ui/Button";

interface Props {
  kind: CardKind;
  onAnswer: (answer: CardAnswer) => Promise<unknown>;
}

export function Approval({ kind, onAnswer }: Props) {
  const reason = useSignal("");
  const [yes, no] = kind === "plan" ? ["Approve", "Reject"] : ["Allow", "Deny"];
  const hint = `If you ${no.toLowerCase()} it, say why (optional)`;
  return (
    <>
      <input
        type="text"
        aria-label={hint}
        placeholder={hint}
        value={reason}
        onInput={(event) => (reason.value = event.currentTarget.value)}
      />
      <div class="actions">
        <Button look="primary" action={() => onAnswer({ allow: true })}>
          {yes}
        </Button>
        <Button action={() => onAnswer({ allow: false, text: reason.value })}>{no}</Button>
        {kind === "permission" && (
          <Button action={() => onAnswer({ allow: true, remember: true })}>Allow for this conversation</Button>
        )}
      </div>
    </>
  );
}
