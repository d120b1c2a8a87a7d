import { useSignal } from "@preact/signals";
import { Button } from "../ui/Button";

const previewLength = 1500;

export function Bubble({ text }: { text: string }) {
  const whole = useSignal(false);
  const clipped = !whole.value && text.length > previewLength;
  return (
    <div class="bubble">
      <p>{clipped ? `${text.slice(0, previewLength)}…` : text}</p>
      {clipped && (
        <Button small action={() => (whole.value = true)}>
          Show all
        </Button>
      )}
    </div>
  );
}
