import { unwrap } from "@oar-relay/sdk";
import { ChevronDown, Square } from "lucide-preact";
import type { Entry } from "../state/entry";
import { api } from "../state/relay";
import type { Thread } from "../state/thread";
import { Button } from "../ui/Button";
import { formatUsage } from "../ui/format";
import { Menu, MenuItem } from "../ui/Menu";
import { Elapsed } from "../ui/time";
import { useSettled } from "../ui/useSettled";

const phases = { prepare: "Preparing", run: "Thinking", finalize: "Listing changes" };

/** The foot of a reply that is under way. */
export function Progress({ thread, entry }: { thread: Thread; entry: Entry }) {
  const { id, state, stopping, dropped, attempt, started_at, usage } = entry.message.value;
  const live = thread.conversation.value?.turn === id ? thread.conversation.value : undefined;
  const phase = useSettled(live?.phase, 1000) ?? "run";
  const spent = formatUsage(live?.turn_usage ?? usage);
  const stop = (pause: boolean) => () =>
    unwrap(api.POST("/v1/conversations/{id}/messages/{message}/stop", { params: entry.params, body: { pause } }));
  const doing = state === "waiting" ? "Waiting" : phases[phase];
  return (
    <div class="progress">
      <span class="pulse" data-still={state === "waiting"} />
      <span>
        {stopping ? "Stopping" : doing}
        {attempt > 1
          ? ` · attempt ${attempt}`
          : started_at && (
              <>
                {" "}
                · <Elapsed from={started_at} />
              </>
            )}
        {dropped && " · dropped from the queue"}
        {spent && <span class="spent figure">{spent}</span>}
      </span>
      <span class="joined">
        <Button small icon={Square} disabled={stopping} action={stop(false)}>
          Stop
        </Button>
        <Menu small icon={ChevronDown} label="Other ways to stop" disabled={stopping}>
          <MenuItem hint="The next message waits until you resume." action={stop(true)}>
            Stop and pause the queue
          </MenuItem>
        </Menu>
      </span>
    </div>
  );
}
