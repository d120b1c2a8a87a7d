import { signal } from "@preact/signals";
import { Settings, SquarePen } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import { Link } from "wouter-preact";
import { NavLink } from "../ui/NavLink";
import { ConversationList } from "./ConversationList";

/** On a narrow screen the sidebar is a drawer. */
export const drawerOpen = signal(false);

const close = () => (drawerOpen.value = false);

matchMedia("(width >= 820px)").addEventListener("change", close);

export function Sidebar() {
  const ref = useRef<HTMLElement>(null);
  const open = drawerOpen.value;
  useEffect(() => {
    if (!open) return;
    ref.current?.querySelector("a")?.focus();
    return () => document.querySelector<HTMLElement>(".drawer-button button")?.focus();
  }, [open]);
  return (
    <>
      <nav
        ref={ref}
        class="sidebar"
        aria-label="Conversations"
        data-open={open}
        onClick={({ target }) => target instanceof Element && target.closest("a") && close()}
        onKeyDown={({ key }) => key === "Escape" && close()}
      >
        <Link href="/" class="brand">
          <img src="/icon.svg" alt="" width={26} height={26} />
          OAR
        </Link>
        <NavLink href="/">
          <SquarePen /> New conversation
        </NavLink>
        <ConversationList />
        <NavLink href="/settings">
          <Settings /> Settings
        </NavLink>
      </nav>
      {open && <button type="button" class="scrim" aria-label="Hide conversations" onClick={close} />}
    </>
  );
}
