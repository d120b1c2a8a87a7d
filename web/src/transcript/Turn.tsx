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

/** A message and all that came of it. */
export function Turn({ thread, entry, recent }: Props) {
  const { state, continuation, attempt, failure } = entry.message.value;
  return (
    <article class="turn" data-state={state}>
      {continuation ? (
        <p class="note">
          <Layers /> After a background task
        </p>
      ) : (
        <Prompt thread={thread} entry={entry} />
      )}
      {(attempt > 0 || failure) && <Response thread={thread} entry={entry} recent={recent} />}
    </article>
  );
}
