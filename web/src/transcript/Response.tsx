import type { EarlierAttempt } from "@oar-relay/sdk";
import { History, ListTree, TriangleAlert } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { CardView } from "../cards/CardView";
import { Markdown } from "../markdown/Markdown";
import type { Entry, Step } from "../state/entry";
import type { Thread } from "../state/thread";
import { Button } from "../ui/Button";
import { Fold } from "../ui/Fold";
import { count } from "../ui/format";
import { FailureNote } from "./FailureNote";
import { Outcome } from "./Outcome";
import { Progress } from "./Progress";
import { Steps } from "./Steps";
import { Timeline } from "./Timeline";
import { causes, Requeued } from "./Wait";

function PastAttempt({ earlier, steps }: { earlier: EarlierAttempt; steps: Step[] }) {
  const summary = (
    <>
      <History />
      <span class="clip">
        Attempt {earlier.attempt} · {causes[earlier.cause]}
      </span>
    </>
  );
  return (
    <Fold summary={summary}>
      <p class="plain muted">{earlier.detail}</p>
      {steps.length > 0 && <Steps steps={steps} />}
      {earlier.reply && <Markdown text={earlier.reply} />}
    </Fold>
  );
}

interface Props {
  thread: Thread;
  entry: Entry;
  recent: boolean;
}

export function Response({ thread, entry, recent }: Props) {
  const message = entry.message.value;
  const { state, attempt, earlier = [], cards = [], failure, notice, continuation, activity_count } = message;
  const stepsOf = (number: number) => entry.steps.value.filter((step) => step.attempt === number);
  const lacksActivity = entry.lacksActivity(thread.working.value);
  useEffect(() => {
    if (recent && lacksActivity) entry.loadActivity().catch(() => undefined); // the button below stays
  }, [entry, recent, lacksActivity, activity_count]);

  return (
    <div class="response">
      {earlier.map((one) => (
        <PastAttempt key={one.attempt} earlier={one} steps={stepsOf(one.attempt)} />
      ))}
      {lacksActivity && (
        <Button look="quiet" small icon={ListTree} action={() => entry.loadActivity()}>
          Show {count(activity_count, "step")}
        </Button>
      )}
      <Timeline
        entry={entry}
        steps={earlier.at(-1)?.attempt === attempt ? [] : stepsOf(attempt)}
        cards={cards.filter((card) => card.answer)}
      />
      {cards.map((card) => !card.answer && <CardView key={card.id} conversation={thread.id} card={card} />)}
      {(state === "running" || state === "waiting") && <Progress thread={thread} entry={entry} />}
      {state === "queued" && <Requeued thread={thread} entry={entry} />}
      {notice && (state === "done" || continuation) && (
        <div class="panel caveat" role="note">
          <TriangleAlert class="attention" />
          <p class="plain">{notice}</p>
        </div>
      )}
      {failure && <FailureNote thread={thread} entry={entry} failure={failure} />}
      {message.finished_at && attempt > 0 && <Outcome message={message} />}
    </div>
  );
}
