import type { Card, Verdict } from "@oar-relay/sdk";
import { useShortPath } from "../transcript/workspace";
import { Fold } from "../ui/Fold";
import { kinds } from "./CardView";
import { Request } from "./Request";

const verdicts: Record<Verdict, string> = {
  answered: "Answered",
  allowed: "Allowed",
  denied: "Denied",
  unanswered: "Not answered",
  withdrawn: "Withdrawn",
};

const planVerdicts = { ...verdicts, allowed: "Approved", denied: "Rejected" };

export function ClosedCard({ card }: { card: Card }) {
  const { kind, answer, permission, questions } = card;
  const short = useShortPath();
  if (!answer) return null;
  const { name, Icon } = kinds[kind];
  const chosen = answer.selections?.map((selection) => selection.join(", ")).join("; ");
  const subject = permission
    ? (permission.command ?? permission.paths?.map(short).join(", ") ?? permission.tool)
    : questions?.[0]?.text;
  const summary = (
    <>
      <Icon />
      <b>{(kind === "plan" ? planVerdicts : verdicts)[answer.verdict]}</b>
      <span class={permission ? "clip mono" : "clip"}>{chosen ?? subject ?? name}</span>
    </>
  );
  return (
    <Fold summary={summary}>
      <Request card={card} />
      {(chosen ?? answer.text) && <p class="plain muted">{chosen ?? answer.text}</p>}
    </Fold>
  );
}
