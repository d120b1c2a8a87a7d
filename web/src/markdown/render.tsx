// Markdown becomes elements directly and never passes through HTML, so an agent's text cannot become markup.

import type { MarkedToken, Token, Tokens } from "marked";
import { h, type ComponentChildren } from "preact";
import { ExternalLink } from "../ui/ExternalLink";
import { CodeBlock } from "./CodeBlock";

const maxDepth = 32;

function decodeEntities(text: string): string {
  return text.replace(/&#?\w{1,32};/g, (entity) => new DOMParser().parseFromString(`<p>${entity}`, "text/html").body.textContent);
}

function renderTable(table: Tokens.Table, depth: number) {
  const row = (cells: Tokens.TableCell[], Cell: "th" | "td") => (
    <tr>
      {cells.map((cell) => (
        <Cell style={{ textAlign: cell.align }}>{renderTokens(cell.tokens, depth)}</Cell>
      ))}
    </tr>
  );
  return (
    <div class="table" tabIndex={0}>
      <table>
        <thead>{row(table.header, "th")}</thead>
        <tbody>{table.rows.map((cells) => row(cells, "td"))}</tbody>
      </table>
    </div>
  );
}

function renderToken(token: MarkedToken, depth: number): ComponentChildren {
  const children = "tokens" in token && token.tokens && renderTokens(token.tokens, depth);
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return <p>{children}</p>;
    case "heading":
      return h(`h${Math.min(token.depth + 1, 6)}`, null, children);
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, children);
    case "br":
    case "hr":
      return h(token.type, null);
    case "list":
      return h(token.ordered ? "ol" : "ul", { start: token.ordered ? token.start : undefined }, renderTokens(token.items, depth));
    case "list_item":
      return <li class={token.task ? "task-item" : undefined}>{children}</li>;
    case "checkbox":
      return <input type="checkbox" checked={token.checked} disabled aria-label={token.checked ? "Done" : "To do"} />;
    case "table":
      return renderTable(token, depth);
    case "code":
      return <CodeBlock code={token.text} language={token.lang?.split(/\s/)[0]} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return <ExternalLink href={decodeEntities(token.href)}>{children}</ExternalLink>;
    case "image": // loading it would tell its host whatever the agent put in the address
      return <ExternalLink href={decodeEntities(token.href)}>Image: {token.text || token.href}</ExternalLink>;
    case "html":
      return token.block ? <p class="plain">{token.text.trimEnd()}</p> : token.text;
    case "escape":
      return token.text;
    case "text":
      return children || decodeEntities(token.text);
  }
}

export function renderTokens(tokens: Token[], depth = 0): ComponentChildren {
  return tokens.map((token) => (depth > maxDepth ? token.raw : renderToken(token as MarkedToken, depth + 1)));
}
