import { unwrap, type RetryCause } from "@oar-relay/sdk";
import { RotateCw } from "lucide-preact";
import type { Entry } from "../state/entry";
import { api } from "../state/relay";
import type { Thread } from "../state/thread";
import { Button } from "../ui/Button";
import { Countdown } from "../ui/time";

export const causes: Record<RetryCause, string> = {
  stuck: "The turn was stuck",
  worker_died: "The worker or its agent died",
  failure: "The agent failed",
  early_failure: "The agent failed at the start",
  restart: "The relay restarted",
  usage_limit: "A usage limit was reached",
};

export const cancel = ({ params }: Entry) => unwrap(api.POST("/v1/conversations/{id}/messages/{message}/cancel", { params }));
export const retry = ({ params }: Entry) => unwrap(api.POST("/v1/conversations/{id}/messages/{message}/retry", { params }));

interface Props {
  thread: Thread;
  entry: Entry;
}

/** Why a queued message is not running. What holds for the whole queue is the conversation's to say. */
export function Wait({ thread, entry }: Props) {
  const { id, retry, waits_for } = entry.message.value;
  const { parked, waits_for_slot, busy } = thread.conversation.value ?? {};
  if (parked) {
    return (
      <>
        Parked. {parked.detail}
        {parked.until && (
          <>
            {" "}
            Goes on <Countdown to={parked.until} />.
          </>
        )}
      </>
    );
  }
  if (waits_for_slot && thread.queue.value[0] === id) return <>Waiting for a free slot</>;
  if (retry) {
    return (
      <>
        {causes[retry.cause]}. Retrying <Countdown to={retry.at} />.
      </>
    );
  }
  return <>{waits_for === "steer" && busy ? "Waiting to steer" : "Queued"}</>;
}

/** A message that had an attempt and is queued again. */
export function Requeued({ thread, entry }: Props) {
  const { parked } = thread.conversation.value ?? {};
  return (
    <div class="panel requeued">
      <RotateCw class="attention" />
      <span>
        <Wait thread={thread} entry={entry} />
      </span>
      <span class="actions">
        {(parked ? parked.until : entry.message.value.retry) && (
          <Button small action={() => retry(entry)}>
            Retry now
          </Button>
        )}
        <Button look="quiet" small action={() => cancel(entry)}>
          Cancel
        </Button>
      </span>
    </div>
  );
}
