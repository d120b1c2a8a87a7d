import type { Ref } from "preact";

export const isTouchScreen = () => matchMedia("(pointer: coarse)").matches;

/** Safari ends a composition before its Enter arrives, and then only the key code tells. */
function isComposing(event: KeyboardEvent): boolean {
  // eslint-disable-next-line @typescript-eslint/no-deprecated -- see above
  return event.isComposing || event.keyCode === 229;
}

interface Props {
  label: string;
  placeholder?: string;
  value: string;
  boxRef?: Ref<HTMLTextAreaElement>;
  onInput: (text: string) => void;
  /** On a touch screen Enter is the only way to a new line, so there it takes Ctrl or ⌘ as well. */
  onEnter: () => void;
}

/** A text area that grows with its text: a hidden copy of the text gives the box its height. */
export function TextBox({ label, placeholder, value, boxRef, onInput, onEnter }: Props) {
  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return;
    if (isTouchScreen() && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    onEnter();
  }
  return (
    <div class="text-box" data-copy={value.slice(0, 4000)}>
      <textarea
        ref={boxRef}
        rows={1}
        aria-label={label}
        placeholder={placeholder}
        value={value}
        onInput={(event) => onInput(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
    </div>
  );
}
