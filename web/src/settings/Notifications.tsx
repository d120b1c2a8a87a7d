import { useSignal } from "@preact/signals";
import { canPush, pushOn, turnPushOff, turnPushOn } from "../state/push";
import { attempt } from "../state/toasts";
import { SwitchRow } from "../ui/fields";

export function Notifications() {
  const wanted = useSignal<boolean>();
  if (!canPush) {
    return (
      <div class="row">
        <div>
          Notifications
          <small>They need HTTPS. On an iPhone, also add OAR to the Home Screen.</small>
        </div>
      </div>
    );
  }
  async function change(on: boolean) {
    wanted.value = on;
    await attempt(on ? turnPushOn : turnPushOff);
    wanted.value = undefined;
  }
  return (
    <SwitchRow
      label="Notifications"
      hint="When a turn finishes, fails or needs your answer."
      value={wanted.value ?? pushOn.value}
      onChange={(on) => void change(on)}
    />
  );
}
