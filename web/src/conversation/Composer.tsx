import type { Delivery } from "@oar-relay/sdk";
import { useSignal } from "@preact/signals";
import { ChevronUp } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { keep, load } from "../state/storage";
import { attempt } from "../state/toasts";
import { Button } from "../ui/Button";
import { Menu, MenuItem } from "../ui/Menu";
import { isTouchScreen, TextBox } from "../ui/TextBox";
import { deliveries, optionsOf } from "./choices";

interface Props {
  /** Names the draft. */
  id: string;
  placeholder: string;
  label: string;
  offersDeliveries?: boolean;
  /** The draft stays if this fails. */
  onSend: (text: string, delivery?: Delivery) => Promise<void> | void;
}

export function Composer({ id, placeholder, label, offersDeliveries, onSend }: Props) {
  const key = `draft:${id}`;
  const draft = useSignal((load(key) as string | undefined) ?? "");
  const box = useRef<HTMLTextAreaElement>(null);
  const busy = useRef(false);
  const empty = !draft.value.trim();

  useLayoutEffect(() => {
    if (!isTouchScreen()) box.current?.focus();
  }, []);

  function write(text: string) {
    draft.value = text;
    keep(key, text || undefined);
  }

  async function send(delivery?: Delivery) {
    if (!draft.value.trim() || busy.current) return;
    busy.current = true;
    await attempt(async () => {
      await onSend(draft.value, delivery);
      write("");
    });
    busy.current = false;
    if (!isTouchScreen()) box.current?.focus();
  }

  return (
    <div class="composer">
      <TextBox
        boxRef={box}
        label="Message"
        placeholder={placeholder}
        value={draft.value}
        onInput={write}
        onEnter={() => void send()}
      />
      <div class="send">
        <Button look="primary" disabled={empty} action={send} onMouseDown={(event) => event.preventDefault()}>
          {label}
        </Button>
        {offersDeliveries && (
          <Menu look="primary" icon={ChevronUp} label="Other ways to send" disabled={empty}>
            {optionsOf(deliveries).map(([delivery, text]) => (
              <MenuItem hint={deliveries[delivery].hint} action={() => send(delivery)}>
                {text}
              </MenuItem>
            ))}
          </Menu>
        )}
      </div>
    </div>
  );
}
