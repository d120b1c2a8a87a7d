import { expect, test } from "@playwright/test";
import { splitSections } from "../src/markdown/sections.ts";

const fence = `\`\`\`\`md\n${"```\ncode\n\nmore\n".repeat(2000)}\`\`\`\`\n`;
const table = `| a |\n|---|\n${"| a cell |\n".repeat(2000)}`;
const text = ["A paragraph.\n\n".repeat(500), fence, table, "word ".repeat(9000), `x${"😀".repeat(20_000)}`].join("\n");

test("sections lose nothing, and keep fences, tables and characters whole", () => {
  const sections = splitSections(text);
  expect(sections.join("")).toBe(text);
  expect(sections.some((section) => section.includes(fence))).toBe(true);
  expect(sections.some((section) => section.includes(table))).toBe(true);
  expect(sections.filter((section) => /\p{Surrogate}/u.test(section))).toEqual([]);
  const others = sections.filter((section) => !section.includes(fence) && !section.includes(table));
  expect(Math.max(...others.map((section) => section.length))).toBeLessThanOrEqual(24_000);
});

test("all but the last section stay the same as the text grows", () => {
  const sections = splitSections(text);
  for (let length = 0; length < text.length; length += 997) {
    const settled = splitSections(text.slice(0, length)).slice(0, -1);
    expect(settled).toEqual(sections.slice(0, settled.length));
  }
});

test("sections from before are dropped from where the text was replaced", () => {
  const replaced = `${text.slice(0, 5000)}something else`;
  expect(splitSections(replaced, splitSections(text))).toEqual(splitSections(replaced));
});
