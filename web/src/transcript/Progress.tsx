import { unwrap } from "@oar-relay/sdk";
import { ChevronDown, Square } from "lucide-preact";
import type { Entry } from "../state/entry";
import { api } from "../state/relay";
import { Button } from "../ui/Button";
import { Menu, MenuItem } from "../ui/Menu";
import { Elapsed } from "../ui/time";

/** The foot of a reply that is under way. */
export function Progress({ entry }: { entry: Entry }) {
  const { state, stopping, dropped, attempt, started_at } = entry.message.value;
  const stop = (pause: boolean) => () =>
    unwrap(api.POST("/v1/conversations/{id}/messages/{message}/stop", { params: entry.params, body: { pause } }));
  const doing = state === "waiting" ? "Waiting" : "Thinking";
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
