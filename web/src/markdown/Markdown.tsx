import { Lexer } from "marked";
import { useMemo, useRef } from "preact/hooks";
import { renderTokens } from "./render";
import { splitSections } from "./sections";

function Section({ text }: { text: string }) {
  return useMemo(() => {
    try {
      return <>{renderTokens(Lexer.lex(text, { gfm: true, breaks: true }))}</>;
    } catch {
      return <p class="plain">{text}</p>; // nested deeper than the stack allows
    }
  }, [text]);
}

export function Markdown({ text }: { text: string }) {
  const before = useRef<string[]>([]);
  const sections = useMemo(() => (before.current = splitSections(text, before.current)), [text]);
  return (
    <div class="markdown">
      {sections.map((section, index) => (
        <Section key={index} text={section} />
      ))}
    </div>
  );
}
