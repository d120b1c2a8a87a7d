import { useSignal } from "@preact/signals";
import { ChevronRight } from "lucide-preact";
import type { ComponentChildren } from "preact";

interface Props {
  summary: ComponentChildren;
  open?: boolean;
  children: ComponentChildren;
}

/** Renders its content only while it is open. */
export function Fold({ summary, open: openAtFirst = false, children }: Props) {
  const open = useSignal(openAtFirst);
  return (
    <details class="fold" open={open.value} onToggle={(event) => (open.value = event.currentTarget.open)}>
      <summary>
        {summary}
        <ChevronRight class="chevron" />
      </summary>
      {open.value && <div class="fold-body">{children}</div>}
    </details>
  );
}
