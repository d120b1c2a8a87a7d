import { signal } from "@preact/signals";
import { Button } from "./Button";
import { Dialog } from "./Dialog";

interface Question {
  title: string;
  detail: string;
  yes: string;
  look?: "primary" | "danger";
}

const asked = signal<Question & { resolve: (yes: boolean) => void }>();

export function confirm(question: Question): Promise<boolean> {
  return new Promise((resolve) => (asked.value = { ...question, resolve }));
}

export function Confirmation() {
  if (!asked.value) return null;
  const { title, detail, yes, look = "danger", resolve } = asked.value;
  const answer = (agreed: boolean) => () => {
    asked.value = undefined;
    resolve(agreed);
  };
  return (
    <Dialog title={title} onClose={answer(false)}>
      <p class="muted">{detail}</p>
      <div class="actions end">
        <Button action={answer(false)}>Cancel</Button>
        <Button look={look} action={answer(true)}>
          {yes}
        </Button>
      </div>
    </Dialog>
  );
}
