import { useRef } from "preact/hooks";
import { CircleAlert, WifiOff } from "lucide-preact";
import { discard, outbox, postAgain, sending, stalled, type Letter } from "../state/outbox";
import { reachable } from "../state/sync";
import type { Thread } from "../state/thread";
import { Button } from "../ui/Button";
import { CopyButton } from "../ui/CopyButton";
import { Bubble } from "./Bubble";

function Status({ letter }: { letter: Letter }) {
  if (letter.refusal) {
    return (
      <div class="prompt-status" role="alert">
        <span class="error">
          <CircleAlert /> Not sent. {letter.refusal}
        </span>
        <span class="actions">
          <CopyButton text={letter.text} label="Copy text" />
          <Button look="quiet" small action={() => postAgain(letter)}>
            Try again
          </Button>
          <Button look="quiet" small action={() => discard(letter)}>
            Discard
          </Button>
        </span>
      </div>
    );
  }
  if (!stalled.value && reachable.value) return null;
  return (
    <div class="prompt-status" role="status">
      <span>
        <WifiOff /> You are offline. Message queued — it will send when the connection returns.
      </span>
    </div>
  );
}

function UnsentLetter({ thread, letter }: { thread: Thread; letter: Letter }) {
  // A message's event can come before the answer to its send, and the text must not show twice meanwhile.
  const twins = thread.transcript.value.filter((entry) => entry.message.peek().text === letter.text).length;
  const twinsBefore = useRef(twins);
  if (sending.value !== letter.key) twinsBefore.current = twins;
  if (twins > twinsBefore.current) return null;
  return (
    <article class="turn" data-state="unsent">
      <div class="prompt">
        <Bubble text={letter.text} />
        <Status letter={letter} />
      </div>
    </article>
  );
}

/** The messages that the relay does not have yet. */
export function Unsent({ thread }: { thread: Thread }) {
  const letters = outbox.value.filter((letter) => letter.conversation === thread.id);
  return (
    <>
      {letters.map((letter) => (
        <UnsentLetter key={letter.key} thread={thread} letter={letter} />
      ))}
    </>
  );
}
