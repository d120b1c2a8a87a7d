import type { Card, Permission } from "@oar-relay/sdk";
import { CodeBlock } from "../markdown/CodeBlock";
import { Markdown } from "../markdown/Markdown";
import { useShortPath } from "../transcript/workspace";

/** Spells out the characters that could hide or reorder a part of what the user is about to allow. */
function reveal(text: string): string {
  return text.replace(
    /(?![\t\n]|\r\n)[\p{Cc}\p{Cf}]/gu,
    (char) => `⟨U+${(char.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}⟩`,
  );
}

/** Says who asks, and for which tool. A question or a plan of the agent itself needs no such line. */
export function Asker({ card: { subagent, permission } }: { card: Card }) {
  const who = subagent ? `The subagent “${reveal(subagent)}”` : "The agent";
  if (!permission) return subagent ? <p>{who} asks:</p> : null;
  return (
    <p>
      {who} asks to use <b>{reveal(permission.tool)}</b>.
    </p>
  );
}

function PermissionRequest({ permission: { command, paths, diff, input } }: { permission: Permission }) {
  const short = useShortPath();
  const change = diff?.replace(/^--- (.*)\n\+\+\+ (.*)/, (_, from: string, to: string) => `--- ${short(from)}\n+++ ${short(to)}`);
  return (
    <>
      {paths && (
        <ul class="files mono">
          {paths.map((path) => (
            <li>{reveal(short(path))}</li>
          ))}
        </ul>
      )}
      {command && <CodeBlock code={reveal(command)} language="bash" label="Command" wrap />}
      {change && <CodeBlock code={reveal(change)} language="diff" label="Change" wrap />}
      {input && <CodeBlock code={reveal(input)} language="json" label="Arguments" wrap />}
    </>
  );
}

/** All of what a card asks. */
export function Request({ card }: { card: Card }) {
  const { permission, plan, questions } = card;
  return (
    <>
      <Asker card={card} />
      {permission && <PermissionRequest permission={permission} />}
      {plan && <Markdown text={plan} />}
      {questions?.map((question) => (
        <p class="plain">{question.text}</p>
      ))}
    </>
  );
}
