import { unwrap, type Card, type CardAnswer } from "@oar-relay/sdk";
import { ClipboardList, MessageCircleQuestion, ShieldQuestion } from "lucide-preact";
import { api } from "../state/relay";
import { Approval } from "./Approval";
import { Questions } from "./Questions";
import { Asker, Request } from "./Request";

export const kinds = {
  question: { name: "Question", Icon: MessageCircleQuestion },
  plan: { name: "Plan", Icon: ClipboardList },
  permission: { name: "Permission", Icon: ShieldQuestion },
};

/** An open card. It closes when the message's event says so, whichever device answered. */
export function CardView({ conversation: id, card }: { conversation: string; card: Card }) {
  const { name, Icon } = kinds[card.kind];
  const answer = (body: CardAnswer) =>
    unwrap(api.POST("/v1/conversations/{id}/cards/{card}/answer", { params: { path: { id, card: card.id } }, body }));
  return (
    <div class="card" role="group" aria-label={name}>
      <header>
        <Icon />
        <b>Waiting for your answer</b>
        <span>{name}</span>
      </header>
      {card.questions ? (
        <>
          <Asker card={card} />
          <Questions questions={card.questions} onAnswer={answer} />
        </>
      ) : (
        <div class="stack">
          <Request card={card} />
          <Approval kind={card.kind} onAnswer={answer} />
        </div>
      )}
    </div>
  );
}
