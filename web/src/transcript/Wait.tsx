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

const cancel = ({ params }: Entry) => unwrap(api.POST("/v1/conversations/{id}/messages/{message}/cancel", { params }));
export const retry = ({ params }: Entry) => unwrap(api.POST("/v1/conversations/{id}/messages/{message}/retry", { params }));

interface Props {
  thread: Thread;
  entry: Entry;
}

/** Why a queued message is not running. What holds for the whole queue is the conversation's to say. */
export function Wait({ thread, entry }: Props) {
  const { id, retry, waits_for, offered } = entry.message.value;
  const { parked, waits_for_slot, waits_for_agent } = thread.conversation.value ?? {};
  const first = thread.queue.value[0] === id;
  if (offered) return <>{waits_for === "turn" ? "Runs after the turn above" : "With the agent, waiting to steer"}</>;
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
  if (first && waits_for_slot) return <>Waiting for a free slot</>;
  if (first && waits_for_agent) {
    return <>Waiting for an agent: the worker is at its limit (OAR_MAX_AGENTS). Answering a card elsewhere frees one.</>;
  }
  if (retry) {
    return (
      <>
        {causes[retry.cause]}. Retrying <Countdown to={retry.at} />.
      </>
    );
  }
  return <>{waits_for === "steer" ? "Waiting to steer" : "Queued"}</>;
}

/** Ends a wait for a usage limit, which holds for the whole queue, or for this message's retry. */
export function TryButton({ thread, entry }: Props) {
  const { parked } = thread.conversation.value ?? {};
  const message = entry.message.value;
  if (message.offered || !(parked ? parked.reason === "usage_limit" : message.retry)) return null;
  return (
    <Button small action={() => retry(entry)}>
      {parked ? "Try now" : "Retry now"}
    </Button>
  );
}

export function CancelButton({ entry }: { entry: Entry }) {
  const { offered, withdrawable, cancelling } = entry.message.value;
  if (offered && !withdrawable) return null;
  return (
    <Button look="quiet" small disabled={cancelling} action={() => cancel(entry)}>
      {cancelling ? "Cancelling" : "Cancel"}
    </Button>
  );
}

/** A message that had an attempt and is queued again. */
export function Requeued({ thread, entry }: Props) {
  const error = entry.message.value.retry?.detail;
  return (
    <div class="panel requeued">
      <RotateCw class="attention" />
      <span>
        <Wait thread={thread} entry={entry} />
        {error && <small class="plain">{error}</small>}
      </span>
      <span class="actions">
        <TryButton thread={thread} entry={entry} />
        <CancelButton entry={entry} />
      </span>
    </div>
  );
}
