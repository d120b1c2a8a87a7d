import { unwrap, type SettingsChange } from "@oar-relay/sdk";
import { useSignal } from "@preact/signals";
import { useId } from "preact/hooks";
import { api } from "../state/relay";
import { signOut } from "../state/session";
import { theme } from "../state/theme";
import { attempt, toast } from "../state/toasts";
import { usePolled } from "../state/usePolled";
import { Button } from "../ui/Button";
import { SelectRow, SwitchRow } from "../ui/fields";
import { formatDuration } from "../ui/format";
import { Notifications } from "./Notifications";

const loadSettings = () => unwrap(api.GET("/v1/settings"));

const themes = [
  ["system", "System"],
  ["light", "Light"],
  ["dark", "Dark"],
] as const;

interface LimitProps {
  label: string;
  hint: string;
  minutes: number;
  onChange: (minutes: number) => Promise<void>;
}

function Limit({ label, hint, minutes, onChange }: LimitProps) {
  const id = useId();
  const dragged = useSignal<number>();
  const shown = dragged.value ?? minutes;
  const text = shown === 0 ? "No limit" : formatDuration(shown * 60_000);
  async function save(value: number) {
    await onChange(value);
    if (dragged.value === value) dragged.value = undefined;
  }
  return (
    <div class="row limit">
      <div>
        <label for={id}>{label}</label>
        <small>{hint}</small>
      </div>
      <b class="figure">{text}</b>
      <input
        id={id}
        type="range"
        min={0}
        max={600}
        step={5}
        value={shown}
        aria-valuetext={text}
        onInput={(event) => (dragged.value = event.currentTarget.valueAsNumber)}
        onChange={(event) => void save(event.currentTarget.valueAsNumber)}
      />
    </div>
  );
}

function RelaySettings() {
  const { data, error } = usePolled(loadSettings, 5000);
  const change = (body: SettingsChange) =>
    attempt(async () => {
      data.value = await unwrap(api.PATCH("/v1/settings", { body }));
      toast("Saved.");
    });
  if (!data.value) return <p class="empty">{error.value || "Loading…"}</p>;
  return (
    <div class="panel rows">
      <Limit
        label="Max turn duration"
        hint="A turn that runs longer is queued again."
        minutes={data.value.max_turn_minutes}
        onChange={(minutes) => change({ max_turn_minutes: minutes })}
      />
      <Limit
        label="Background task timeout"
        hint="How long tasks may go on after the reply."
        minutes={data.value.background_timeout_minutes}
        onChange={(minutes) => change({ background_timeout_minutes: minutes })}
      />
      <SwitchRow
        label="Pause the relay"
        hint="Parks every queued message. Running turns go on."
        value={data.value.paused}
        onChange={(paused) => void change({ paused })}
      />
    </div>
  );
}

export function General() {
  return (
    <>
      <h2>Relay</h2>
      <RelaySettings />
      <h2>This device</h2>
      <div class="panel rows">
        <Notifications />
        <SelectRow label="Theme" value={theme.value} options={themes} onChange={(value) => (theme.value = value)} />
        <div class="row">
          <div>
            Session
            <small>Signing out also removes drafts and unsent messages.</small>
          </div>
          <Button action={signOut}>Sign out</Button>
        </div>
      </div>
    </>
  );
}
