import { useSignal } from "@preact/signals";
import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId, useRef } from "preact/hooks";
import { attempt } from "../state/toasts";
import { Button, type ButtonProps } from "./Button";

/** Opens toward the side of its button that has more room. */
function place(menu: HTMLElement, button: Element) {
  const { top, right, bottom } = button.getBoundingClientRect();
  const upward = top > innerHeight / 2;
  Object.assign(menu.style, {
    right: `${Math.max(innerWidth - right, 8)}px`,
    top: upward ? "auto" : `${bottom + 6}px`,
    bottom: upward ? `${innerHeight - top + 6}px` : "auto",
    maxHeight: `${(upward ? top : innerHeight - bottom) - 14}px`,
  });
}

function moveFocus(menu: HTMLElement, event: KeyboardEvent) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !menu.matches(":popover-open")) return;
  event.preventDefault();
  const items = [...menu.querySelectorAll<HTMLElement>("button:enabled")];
  const at = items.findIndex((item) => item === document.activeElement);
  items.at(at < 0 ? Math.min(step, 0) : (at + step) % items.length)?.focus();
}

/** A button and its popover, whose content exists only while it is open. */
export function Menu({ children, ...button }: ButtonProps) {
  const id = useId();
  const menu = useRef<HTMLDivElement>(null);
  const open = useSignal(false);
  return (
    <span class="menu-anchor" onKeyDown={(event) => menu.current && moveFocus(menu.current, event)}>
      <Button {...button} popovertarget={id} />
      <div
        ref={menu}
        id={id}
        class="menu"
        popover="auto"
        role="group"
        aria-label={button.label}
        onBeforeToggle={({ newState, currentTarget }) => {
          open.value = newState === "open";
          if (currentTarget.previousElementSibling) place(currentTarget, currentTarget.previousElementSibling);
        }}
      >
        {open.value && children}
      </div>
    </span>
  );
}

interface ItemProps {
  icon?: LucideIcon;
  hint?: string;
  action: () => unknown;
  children: ComponentChildren;
}

export function MenuItem({ icon: Icon, hint, action, children }: ItemProps) {
  return (
    <button
      type="button"
      class="menu-item"
      onClick={(event) => {
        event.currentTarget.closest<HTMLElement>("[popover]")?.hidePopover();
        void attempt(action);
      }}
    >
      {Icon && <Icon />}
      <span>
        {children}
        {hint && <small>{hint}</small>}
      </span>
    </button>
  );
}
