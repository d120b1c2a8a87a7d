import type { CardAnswer, Question } from "@oar-relay/sdk";
import { useSignal } from "@preact/signals";
import { useId } from "preact/hooks";
import { attempt } from "../state/toasts";
import { Button } from "../ui/Button";

interface Draft {
  chosen: string[];
  text: string;
}

const blank: Draft = { chosen: [], text: "" };

function QuestionField({ question, draft, onChange }: { question: Question; draft: Draft; onChange: (draft: Draft) => void }) {
  const name = useId();
  const { header, text, choices = [], multi_select: several } = question;
  function choose(label: string, on: boolean) {
    const others = draft.chosen.filter((other) => other !== label);
    onChange(several ? { ...draft, chosen: on ? [...others, label] : others } : { chosen: [label], text: "" });
  }
  const hint = choices.length > 0 ? "Or write your own answer" : "Your answer";
  return (
    <fieldset>
      <legend>
        {header && <small>{header}</small>}
        <span class="plain">{text}</span>
      </legend>
      {choices.map(({ label, description }) => (
        <label class="choice">
          <input
            type={several ? "checkbox" : "radio"}
            name={name}
            checked={draft.chosen.includes(label)}
            onChange={(event) => choose(label, event.currentTarget.checked)}
          />
          <span>
            {label}
            {description && <small>{description}</small>}
          </span>
        </label>
      ))}
      <input
        type="text"
        aria-label={hint}
        placeholder={hint}
        value={draft.text}
        onInput={(event) => onChange({ chosen: several ? draft.chosen : [], text: event.currentTarget.value })}
      />
    </fieldset>
  );
}

interface Props {
  questions: Question[];
  onAnswer: (answer: CardAnswer) => Promise<unknown>;
}

export function Questions({ questions, onAnswer }: Props) {
  const drafts = useSignal(questions.map(() => blank));
  const selections = drafts.value.map(({ chosen, text }) => (text.trim() ? [...chosen, text.trim()] : chosen));
  function submit(event: Event) {
    event.preventDefault();
    void attempt(() => onAnswer({ selections }));
  }
  return (
    <form class="stack" onSubmit={submit}>
      {questions.map((question, index) => (
        <QuestionField
          question={question}
          draft={drafts.value[index] ?? blank}
          onChange={(draft) => (drafts.value = drafts.value.with(index, draft))}
        />
      ))}
      <div class="actions">
        <Button type="submit" look="primary" disabled={selections.some((selection) => selection.length === 0)}>
          Answer
        </Button>
      </div>
    </form>
  );
}
