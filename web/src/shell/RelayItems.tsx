import { unwrap } from "@oar-relay/sdk";
import { Pause, Play } from "lucide-preact";
import { api, explain } from "../state/relay";
import { toast } from "../state/toasts";
import { usePolled } from "../state/usePolled";
import { confirm } from "../ui/confirm";
import { MenuItem } from "../ui/Menu";

const loadCounts = () => unwrap(api.GET("/v1/queue"));
const loadSettings = () => unwrap(api.GET("/v1/settings"));

async function emptyQueue() {
  const agreed = await confirm({
    title: "Drop all queue rows in pending, processing, and parked states?",
    detail: "This is a local maintenance action and cannot be undone.",
    yes: "Empty queue",
  });
  if (!agreed) return;
  try {
    toast((await unwrap(api.DELETE("/v1/queue"))).notice);
  } catch (error) {
    toast(`Failed to empty queue: ${explain(error)}`, { failed: true });
  }
}

export async function pauseRelay(paused: boolean) {
  await unwrap(api.PATCH("/v1/settings", { body: { paused } }));
  toast(paused ? "The relay is paused. Running turns go on." : "The relay has resumed.");
}

/** The part of the ⋯ menu that concerns the whole relay. */
export function RelayItems() {
  const { data, error } = usePolled(loadCounts, 1000);
  const paused = usePolled(loadSettings, 3000).data.value?.paused;
  const counts = data.value && `pending=${data.value.pending}, processing=${data.value.processing}, parked=${data.value.parked}`;
  return (
    <>
      <p class="queue-line">
        <b>Queue</b> <span class="figure">{error.value || (counts ?? "…")}</span>
      </p>
      <MenuItem icon={paused ? Play : Pause} action={() => pauseRelay(!paused)}>
        {paused ? "Resume relay" : "Pause relay"}
      </MenuItem>
      <MenuItem action={emptyQueue}>
        <span class="emoji">🚮</span> Empty queue
      </MenuItem>
    </>
  );
}
