import { Layers } from "lucide-preact";
import type { Entry } from "../state/entry";
import type { Thread } from "../state/thread";
import { Prompt } from "./Prompt";
import { Response } from "./Response";

interface Props {
  thread: Thread;
  entry: Entry;
  recent: boolean;
}

/** Stands in for the prompt of a turn that has none. */
function Occasion({ entry }: { entry: Entry }) {
  const onlyAsks = entry.message.value.cards?.[0]?.subagent && !entry.text.value;
  return (
    <p class="note">
      <Layers /> {onlyAsks ? "A request from a background subagent" : "After a background task"}
    </p>
  );
}

/** A message and all that came of it. */
export function Turn({ thread, entry, recent }: Props) {
  const { state, continuation, attempt, failure } = entry.message.value;
  return (
    <article class="turn" data-state={state}>
      {continuation ? <Occasion entry={entry} /> : <Prompt thread={thread} entry={entry} />}
      {(attempt > 0 || failure) && <Response thread={thread} entry={entry} recent={recent} />}
    </article>
  );
}
