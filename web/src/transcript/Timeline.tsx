import type { Card } from "@oar-relay/sdk";
import { Fragment } from "preact";
import { ClosedCard } from "../cards/ClosedCard";
import { Markdown } from "../markdown/Markdown";
import type { Entry, Step } from "../state/entry";
import { Steps } from "./Steps";

/** What the agent did at one point of its reply. */
interface Pause {
  offset: number;
  steps: Step[];
  cards: Card[];
}

/** A card has no offset, so it goes with the last step that began before it. */
function pausesOf(steps: Step[], cards: Card[]): Pause[] {
  const pauses = new Map<number, Pause>();
  const at = (offset: number) => {
    const pause = pauses.get(offset) ?? { offset, steps: [], cards: [] };
    pauses.set(offset, pause);
    return pause;
  };
  at(0);
  for (const step of steps) at(step.offset).steps.push(step);
  for (const card of cards) {
    at(steps.findLast((step) => Date.parse(step.started_at) <= Date.parse(card.opened_at))?.offset ?? 0).cards.push(card);
  }
  return [...pauses.values()].sort((a, b) => a.offset - b.offset);
}

interface Props {
  entry: Entry;
  steps: Step[];
  cards: Card[];
}

/** The reply's text, with the steps and closed cards where they happened. */
export function Timeline({ entry, steps, cards }: Props) {
  const text = entry.text.value;
  const pauses = pausesOf(steps, cards);
  const starts = pauses.map(({ offset }) => entry.indexAt(offset));
  return (
    <>
      {pauses.map((pause, index) => {
        const part = text.slice(starts[index], starts[index + 1]);
        return (
          <Fragment key={pause.offset}>
            {pause.steps.length > 0 && <Steps steps={pause.steps} />}
            {pause.cards.map((card) => (
              <ClosedCard key={card.id} card={card} />
            ))}
            {/\S/.test(part) && <Markdown text={part} />}
          </Fragment>
        );
      })}
    </>
  );
}
