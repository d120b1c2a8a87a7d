import { useSignal } from "@preact/signals";
import { Check, Copy } from "lucide-preact";
import { Button } from "./Button";

/** The clipboard API needs HTTPS, which a relay on the local network lacks. */
async function copy(text: string) {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  // eslint-disable-next-line @typescript-eslint/no-deprecated -- nothing else copies on plain HTTP
  document.execCommand("copy");
}

export function CopyButton({ text, label }: { text: string; label: string }) {
  const copied = useSignal(false);
  async function action() {
    await copy(text);
    copied.value = true;
    setTimeout(() => (copied.value = false), 2000);
  }
  return <Button look="quiet" small icon={copied.value ? Check : Copy} label={copied.value ? "Copied" : label} action={action} />;
}
