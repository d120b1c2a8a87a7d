import { useComputed } from "@preact/signals";
import { Ellipsis, PanelLeft, WifiOff } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { conversations } from "../state/conversations";
import { reachable } from "../state/sync";
import { Button } from "../ui/Button";
import { Menu } from "../ui/Menu";
import { RelayItems } from "./RelayItems";
import { drawerOpen } from "./Sidebar";

interface Props {
  title: string;
  subtitle?: ComponentChildren;
  /** The page's own part of the ⋯ menu. */
  menu?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, subtitle, menu, children }: Props) {
  const waiting = useComputed(() => conversations.value.filter((conversation) => conversation.waiting).length).value;
  useEffect(() => {
    document.title = `${waiting > 0 ? `(${waiting}) ` : ""}${title} · OAR`;
  }, [title, waiting]);
  return (
    <main class="page" inert={drawerOpen.value}>
      <header class="page-header">
        <span class="drawer-button" data-badge={waiting > 0}>
          <Button look="quiet" icon={PanelLeft} label="Show conversations" action={() => (drawerOpen.value = true)} />
        </span>
        <div class="page-title">
          <h1 class="clip">{title}</h1>
          {subtitle && <small class="clip">{subtitle}</small>}
        </div>
        {!reachable.value && (
          <span class="badge attention" role="status">
            <WifiOff /> Reconnecting
          </span>
        )}
        <Menu look="quiet" icon={Ellipsis} label="Menu">
          <RelayItems />
          {menu}
        </Menu>
      </header>
      {children}
    </main>
  );
}
