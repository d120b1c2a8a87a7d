import { X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { Button } from "./Button";

interface Props {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
}

/** A modal dialog, open for as long as it is rendered. */
export function Dialog({ title, onClose, children }: Props) {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    return () => dialog?.close(); // which gives the focus back
  }, []);
  return (
    <dialog ref={ref} class="dialog" aria-labelledby={titleId} closedby="any" onClose={onClose}>
      <h2 id={titleId}>{title}</h2>
      {children}
      <span class="dialog-close">
        <Button look="quiet" icon={X} label="Close" action={onClose} />
      </span>
    </dialog>
  );
}
