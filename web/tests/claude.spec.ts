// These run the real, pinned Claude Code CLI against a scripted model on loopback.

import { readFile } from "node:fs/promises";
import path from "node:path";
import { makeRepository, startModel } from "./support/claude.ts";
import { test as base, button, expect } from "./support/fixtures.ts";

const test = base.extend<{ model: Awaited<ReturnType<typeof startModel>> }>({
  model: async ({ server }, use) => {
    const model = await startModel();
    await server.stop();
    await server.start(model.environment);
    await use(model);
    model.close();
  },
});

test("Claude Code asks, edits a repository with permission, and reports the turn", async ({ page, chat, server, model }) => {
  const repo = makeRepository(path.join(server.home, "project"), { "greeting.txt": "hello\n" });
  await chat.visit("/");
  await page.getByRole("radio", { name: "Claude API" }).check();
  await page.getByRole("radio", { name: "Repository" }).check();
  await page.getByLabel("Repository address").fill(repo);
  await page.getByRole("radio", { name: "Ask" }).check();
  await page.getByLabel("Model").fill("sonnet");
  const options = ["French", "German", "Dutch"].map((label) => ({ label, description: `Greet in ${label}.` }));
  const questions = [{ question: "Which languages?", header: "Languages", multiSelect: true, options }];
  model.script.push({ text: "Grüße! 👋 One question.", tool: ["AskUserQuestion", { questions }] });
  await chat.box.fill("Translate the greeting.");
  await chat.sendButton.click();

  await page.getByRole("checkbox", { name: "French" }).check();
  await page.getByRole("checkbox", { name: "Dutch" }).check();
  const { workspace = "", model: chosen } = await server.conversation(path.basename(page.url()));
  expect(chosen).toBe("sonnet");
  const file_path = path.join(workspace, "greeting.txt");
  model.script.push(
    { text: "Reading it.", tool: ["Read", { file_path }] },
    { tool: ["Edit", { file_path, old_string: "hello", new_string: "bonjour, hallo" }] },
    { text: "It is **translated**." },
  );
  await button(page, "Answer").click();

  await expect(page.getByRole("group", { name: "Permission" })).toContainText(/-hello\s*\+bonjour, hallo/);
  await button(page, "Allow").click();
  await expect(chat.turns).toContainText(/Grüße! 👋 One question\..*Reading it\.\s*Read.*Edit.*Allowed.*It is translated\./);
  await expect(chat.turns).toContainText("French, Dutch");
  await expect(page.locator(".outcome")).toContainText(/s · \$0\.\d+ · 9\.6K in · 640 out/);
  await page.getByText("1 file changed").click();
  await expect(chat.turns.getByRole("listitem")).toHaveText("modified greeting.txt");
  expect(await readFile(file_path, "utf8")).toBe("bonjour, hallo\n");
});

test("an empty DeepSeek account offers a top-up", async ({ page, chat, model }) => {
  model.script.push({ status: 402 });
  await chat.begin({ provider: "deepseek" });
  await chat.send("hello");
  await expect(page.getByRole("link", { name: "Top up DeepSeek" })).toHaveAttribute("href", /^https:\/\/platform\.deepseek\.com/);
  await page.getByRole("link", { name: "DeepSeek settings" }).click();
  await expect(page.getByRole("heading", { name: "DeepSeek" })).toBeVisible();
});

test("a refused DeepSeek key offers the settings and no top-up", async ({ page, chat, model }) => {
  model.script.push({ status: 401 }, { status: 401 }, { status: 401 });
  await chat.begin({ provider: "deepseek" });
  await chat.send("hello");
  await expect(page.getByRole("link", { name: "DeepSeek settings" })).toBeVisible();
  await expect(page.getByRole("link", { name: "Top up DeepSeek" })).toBeHidden();
});
