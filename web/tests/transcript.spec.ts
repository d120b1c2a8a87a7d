import type { Chat } from "./support/chat.ts";
import { button, expect, test } from "./support/fixtures.ts";

const distanceToEnd = ({ transcript }: Chat) =>
  transcript.evaluate((e) => Math.round(e.scrollHeight - e.clientHeight - e.scrollTop));

test("a reply is Markdown, with highlighted code that can be copied", async ({ page, chat }) => {
  await chat.begin();
  const code = 'if (a < b && c) return "<ok>";';
  await chat.send(
    `**bold** &amp; \`a<b\`\n\n## Title\n\n3. three\n\n- [x] done\n\n| A |\n|--:|\n| 1 |\n\n\`\`\`js\n${code}\n\`\`\``,
  );
  const reply = page.locator(".markdown");
  await expect(reply.locator("p").first()).toHaveText("echo: bold & a<b");
  await expect(reply.locator("strong")).toHaveText("bold");
  await expect(reply.getByRole("heading")).toHaveText("Title");
  await expect(reply.locator("ol")).toHaveAttribute("start", "3");
  await expect(reply.getByRole("checkbox")).toBeChecked();
  await expect(reply.getByRole("cell")).toHaveCSS("text-align", "right");
  await expect(reply.locator(".hljs-keyword")).toHaveText(["if", "return"]);
  await button(page, "Copy code").click();
  await expect(button(page, "Copied")).toBeVisible();
  await chat.box.press("ControlOrMeta+v");
  await expect(chat.box).toHaveValue(code);
});

test("an agent's output runs no script and loads nothing", async ({ page, chat, server }) => {
  const requests: string[] = [];
  page.on("request", (request) => requests.push(request.url()));
  await chat.begin();
  const lines = [
    "<script>document.title = 'ran'</script>",
    `<img src="/planted" onerror="document.title = 'ran'">`,
    `![pixel](${server.url}/planted)`,
    "[a](javascript:alert(1)) [b](JaVa&#x53;cript:alert(1)) [c](data:text/html,x) [d](/v1/session)",
    "the end",
  ];
  await chat.send(`\n\n${lines.join("\n\n")}`);
  const reply = page.locator(".markdown");
  await expect(reply).toContainText("the end");
  await expect(reply).toContainText("<script>document.title = 'ran'</script>");
  await expect(reply.locator("script, img")).toHaveCount(0);
  await expect(reply.getByRole("link")).toHaveText(["Image: pixel"]);
  expect(requests.filter((url) => url.includes("planted") || !url.startsWith(server.url))).toEqual([]);
});

test("Markdown that is nested absurdly deep still shows", async ({ page, chat }) => {
  await chat.begin();
  await chat.send(`Look:\n\n${"> ".repeat(3000)}the bottom`);
  await expect(page.locator(".markdown")).toContainText("the bottom");
});

test("a reply that streams through a reload ends up whole", async ({ page, chat, server }) => {
  const id = await chat.begin();
  await chat.send("/stream 1000000 2ms");
  await expect(page.locator(".markdown")).toContainText(/\d{19}/);
  await page.reload();
  await expect(page.locator(".markdown p").nth(1)).toBeVisible();
  const shown = (await page.locator(".markdown p").allTextContents()).join(" ").split(/\s+/).filter(Boolean);
  await button(page, "Stop").click();
  await expect(chat.turns).toContainText("Stopped");
  const [message] = await server.messages(id);
  expect(message?.reply.split(" ").slice(0, shown.length)).toEqual(shown);
});

test("scrolling follows the reply, unless the reader has scrolled up", async ({ page, chat }) => {
  await chat.begin();
  await chat.send("/stream 1000000 5ms");
  await expect.poll(() => chat.transcript.evaluate((e) => e.scrollTop)).toBeGreaterThan(300);
  await chat.transcript.hover();
  await page.mouse.wheel(0, -100_000);
  await expect(button(page, "Jump to the end")).toBeVisible();
  const distance = await distanceToEnd(chat);
  await expect.poll(() => distanceToEnd(chat)).toBeGreaterThan(distance + 200);
  expect(await chat.transcript.evaluate((e) => e.scrollTop)).toBe(0);
  await button(page, "Jump to the end").click();
  await expect(button(page, "Stop")).toBeInViewport();
  await expect(button(page, "Jump to the end")).toBeHidden();
});

test("a long transcript opens at its end, and earlier messages and steps load on request", async ({ page, chat, server }) => {
  const id = await server.converse();
  await server.ask(id, "/sleep 1ms");
  await server.fill(id, 40);
  await chat.visit(`/c/${id}`);
  await expect(chat.turn("message 40")).toBeInViewport();
  await expect(chat.turns).toHaveCount(20);
  await button(page, "Show earlier messages").click();
  await expect(chat.turns).toHaveCount(41);
  await expect(chat.turn("message 21")).toBeInViewport();

  await button(page, "Show 1 step").click();
  await page.locator("summary", { hasText: "sleep 1ms" }).click();
  await expect(chat.turn("/sleep 1ms")).toContainText(/Took \d/);
});

test("background tasks are listed, stopped one by one, and answer by themselves", async ({ page, chat, server }) => {
  const id = await chat.begin();
  await server.ask(id, "/background 1h");
  const tasks = page.getByRole("region", { name: "Background tasks" });
  await expect(tasks).toContainText("1 running");
  await server.ask(id, "/background 1s");
  await expect(chat.turns.last()).toContainText(/After a background task\s*The background task of 1s has finished\./);
  await button(tasks, "Stop").click();
  await expect(tasks.getByRole("listitem").filter({ hasText: "sleep 1h" })).toContainText("Stopped");
});
