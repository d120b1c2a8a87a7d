import { CircleAlert, CircleCheck, X } from "lucide-preact";
import { dismiss, toasts } from "../state/toasts";
import { Button } from "../ui/Button";

export function Toasts() {
  return (
    <div class="toasts" role="status" aria-label="Notices">
      {toasts.value.map((toast) => (
        <div key={toast.text} class="toast">
          {toast.failed ? <CircleAlert class="error" /> : <CircleCheck class="good" />}
          <span>{toast.text}</span>
          <Button look="quiet" small icon={X} label="Dismiss" action={() => dismiss(toast)} />
        </div>
      ))}
    </div>
  );
}
