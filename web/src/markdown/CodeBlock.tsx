import { signal } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import { CopyButton } from "../ui/CopyButton";
import type { highlight } from "./highlight";

const maxHighlighted = 20_000;
const highlighter = signal<typeof highlight>();

function loadHighlighter() {
  import("./highlight").then(
    (module) => (highlighter.value = module.highlight),
    () => undefined, // code reads well enough without colours, and the next block tries again
  );
}

/** Long code goes into blocks of lines, so that the browser lays out only the last one as it grows. */
function inBlocks(code: string) {
  return code.match(/(?:[^\n]*\n){1,200}|[^\n]+/g)?.map((lines) => <span class="lines">{lines}</span>);
}

interface Props {
  code: string;
  language?: string;
  label?: string;
  /** Keeps all of a long line in view, for code that the reader has to judge. */
  wrap?: boolean;
  /** Opens scrolled to the last lines, where a command says how it went. */
  fromEnd?: boolean;
}

export function CodeBlock({ code, language, label, wrap, fromEnd }: Props) {
  const paint = highlighter.value;
  useEffect(() => {
    if (language) loadHighlighter();
  }, [language]);
  const content = useMemo(() => {
    if (code.length > maxHighlighted) return inBlocks(code);
    return language && paint ? paint(code, language) : code;
  }, [code, language, paint]);
  return (
    <div class="code" data-wrap={wrap} data-from-end={fromEnd}>
      <div class="code-bar">
        <span>{label ?? language}</span>
        <CopyButton text={code} label="Copy code" />
      </div>
      <pre tabIndex={0}>
        <code>{content}</code>
      </pre>
    </div>
  );
}
