import { useSignal } from "@preact/signals";
import type { LucideIcon } from "lucide-preact";
import type { ButtonHTMLAttributes } from "preact";
import { attempt } from "../state/toasts";

export interface ButtonProps extends Omit<ButtonHTMLAttributes, "onClick" | "icon" | "class"> {
  look?: "primary" | "quiet" | "danger";
  small?: boolean;
  icon?: LucideIcon;
  /** Names a button that shows only its icon. */
  label?: string;
  /** While its promise is pending the button takes no further click. If it fails, a toast says why. */
  action?: () => unknown;
}

export function Button({ look, small, icon: Icon, label, action, children, ...rest }: ButtonProps) {
  const busy = useSignal(false);
  async function run() {
    if (!action || busy.value) return;
    busy.value = true;
    await attempt(action);
    busy.value = false;
  }
  return (
    <button
      type="button"
      class={["button", look, small && "small", !children && "icon-only"].filter(Boolean).join(" ")}
      aria-label={label}
      title={label}
      aria-busy={busy.value}
      onClick={() => void run()}
      {...rest}
    >
      {Icon && <Icon />}
      {children}
    </button>
  );
}
