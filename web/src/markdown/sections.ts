const usualLength = 2_000;
const maxLength = 12_000;
const fenceMark = /^[ \t]*(`{3,}|~{3,})(.*)/;

/**
 * Finds where the section that begins at `start` ends, or returns undefined if it runs to the end of the text.
 * It cuts between blocks where it can, and never within a code fence or a table.
 */
function sectionEnd(text: string, start: number): number | undefined {
  let fence = "";
  let afterBlank = false;
  for (let at = start; at < text.length;) {
    const newline = text.indexOf("\n", at);
    const line = text.slice(at, newline < 0 ? undefined : newline);
    if (!fence) {
      if (at - start >= usualLength && afterBlank && /^\S/.test(line)) return at;
      if (at - start >= maxLength && !line.startsWith("|")) return at;
      if (line.length > maxLength) return at + cutLine(line);
    }
    const [, mark, rest = ""] = fenceMark.exec(line) ?? [];
    if (mark && !fence && !rest.includes("`")) fence = mark;
    else if (fence && mark?.startsWith(fence) && !rest.trim()) fence = "";
    afterBlank = !line.trim();
    at += line.length + 1;
  }
  return undefined;
}

function cutLine(line: string): number {
  const space = line.lastIndexOf(" ", maxLength);
  if (space > usualLength) return space + 1;
  return (line.codePointAt(maxLength - 1) ?? 0) > 0xffff ? maxLength - 1 : maxLength;
}

/**
 * Splits Markdown into sections that stay the same as the text grows, so that a streaming reply renders only its last.
 * It takes over what still fits of the sections from before.
 */
export function splitSections(text: string, before: readonly string[] = []): string[] {
  const sections = [];
  let start = 0;
  for (const section of before.slice(0, -1)) {
    if (!text.startsWith(section, start)) break;
    sections.push(section);
    start += section.length;
  }
  for (let end; (end = sectionEnd(text, start)) !== undefined; start = end) {
    sections.push(structuredClone(text.slice(start, end))); // a mere slice would keep this whole version of the text alive
  }
  return [...sections, text.slice(start)];
}
