import { ArrowDown } from "lucide-preact";
import { Examples } from "../start/Examples";
import { outbox, post } from "../state/outbox";
import type { Thread } from "../state/thread";
import { Button } from "../ui/Button";
import { Turn } from "./Turn";
import { Unsent } from "./Unsent";
import type { Follow } from "./useFollow";
import { Workspace } from "./workspace";

/** The newest turns show their activity unasked. */
const recentTurns = 5;

function Turns({ thread }: { thread: Thread }) {
  const entries = thread.transcript.value;
  const firstRecent = entries.length - thread.queue.value.length - recentTurns;
  return (
    <>
      {entries.map((entry, index) => (
        <Turn key={entry.message.peek().id} thread={thread} entry={entry} recent={index >= firstRecent} />
      ))}
    </>
  );
}

function Blank({ thread }: { thread: Thread }) {
  const conversation = thread.conversation.value;
  if (!conversation || thread.transcript.value.length > 0) return null;
  if (outbox.value.some((letter) => letter.conversation === thread.id)) return null;
  if (conversation.provider === "demo") return <Examples onPick={(text) => post({ conversation: thread.id, text })} />;
  return <p class="empty">No messages yet.</p>;
}

function JumpButton({ follow }: { follow: Follow }) {
  return (
    <div class="jump">{!follow.following.value && <Button icon={ArrowDown} label="Jump to the end" action={follow.toEnd} />}</div>
  );
}

/** Tells a screen reader how the turn stands, without reading out each chunk of its reply. */
function Announcer({ thread }: { thread: Thread }) {
  const { busy, waiting, last_turn } = thread.conversation.value ?? {};
  const idle = last_turn && `Turn ${last_turn}.`;
  return (
    <div class="visually-hidden" aria-live="polite">
      {waiting ? "The agent needs your answer." : busy ? "The agent is at work." : idle}
    </div>
  );
}

export function Transcript({ thread, follow }: { thread: Thread; follow: Follow }) {
  return (
    <>
      <section ref={follow.attach} class="scroller" aria-label="Transcript" tabIndex={0} onScroll={follow.onScroll}>
        <div class="transcript">
          {thread.cursor.value && (
            <Button small action={() => follow.holdWhile(() => thread.loadEarlier())}>
              Show earlier messages
            </Button>
          )}
          <Blank thread={thread} />
          <Workspace.Provider value={thread.conversation.value?.workspace}>
            <Turns thread={thread} />
          </Workspace.Provider>
          <Unsent thread={thread} />
        </div>
      </section>
      <JumpButton follow={follow} />
      <Announcer thread={thread} />
    </>
  );
}
