// These run the real, pinned Claude Code CLI against a scripted model on loopback.

import { mkdir, readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { gate, makeRepository, startModel, type Step } from "./support/claude.ts";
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

const bash = (command: string): Step => ({ tool: ["Bash", { command }] });
const delegate = (description: string, prompt: string, run_in_background: boolean): Step => ({
  tool: ["Agent", { description, prompt, subagent_type: "general-purpose", run_in_background }],
});

test("subagents' steps are nested, thinking is folded, and long output opens at its end", async ({ page, chat, model }) => {
  await chat.begin({ provider: "claude-api", mode: "autopilot" });
  model.script.push(
    {
      thinking: "The suite is large.\nA subagent can search it.",
      ...delegate("Find the flaky test", "Search the suite.", false),
    },
    bash("for n in {1..5000}; do echo case $n passed; done; echo 'PASS: 5000 cases'"),
    { text: "The flaky test is **TestUpload**." },
  );
  model.subagents.set("Search the suite.", [
    { thinking: "The log will name it.", ...bash("echo TestUpload") },
    delegate("Check the history", "Read the log.", false),
    { text: "It is TestUpload." },
  ]);
  model.subagents.set("Read the log.", [bash("echo since Tuesday"), { text: "It began on Tuesday." }]);
  await chat.send("Which test is flaky?");
  await expect(button(page, "Copy reply")).toBeVisible();

  const outer = page.getByRole("group", { name: "Subagent: Find the flaky test" });
  await expect(outer).toContainText(/The log will name it.*echo TestUpload/);
  await expect(outer.getByRole("group", { name: "Subagent: Check the history" })).toContainText("echo since Tuesday");
  await expect(page.getByText("A subagent can search it.")).toBeHidden();
  await page.getByText("The suite is large.").click();
  await expect(page.getByText("A subagent can search it.")).toBeVisible();

  await page.locator("summary", { hasText: "for n in" }).click();
  const output = page.locator(".code", { hasText: "bytes left out" }).locator("pre");
  await expect(output).toHaveText(/^case 1 passed.*PASS: 5000 cases\s*$/s);
  const hiddenBelow = await output
    .locator("code")
    .evaluate((code) => code.getBoundingClientRect().bottom - (code.parentElement?.getBoundingClientRect().bottom ?? 0));
  expect(hiddenBelow).toBeLessThanOrEqual(0);
});

test("a background subagent asks after its turn, and its steps join that turn", async ({ page, chat, model }) => {
  await chat.begin({ provider: "claude-api" });
  const [asks, ends] = [gate(), gate()];
  model.script.push(delegate("Scout", "Scout ahead.", true), { text: "It is under way." }, { text: "The scout is back." });
  model.subagents.set("Scout ahead.", [{ after: asks.opened, ...bash("touch scouted") }, { after: ends.opened }]);
  await chat.send("Delegate.");
  await expect(button(page, "Copy reply")).toBeVisible();
  asks.open();
  await expect(chat.turns.last()).toContainText(/A request from a background subagent.*The subagent “Scout” asks to use Bash/);
  const steps = chat.turn("Delegate.").getByRole("group", { name: "Subagent: Scout" });
  await expect(steps.getByRole("img", { name: "Running" })).toBeVisible();
  await expect(page.getByRole("button", { name: /^Show \d+ step/ })).toBeHidden();
  await button(page, "Allow").click();
  await expect(steps.getByRole("img", { name: "Done" })).toBeVisible();
  ends.open();
  await expect(chat.turns).toHaveText([/It is under way/, /Allowed/, /After a background task.*The scout is back/]);
});

test("usage shows while a turn runs, and stays with its changed files when it is killed", async ({
  page,
  chat,
  server,
  model,
}) => {
  const workspace = makeRepository(path.join(server.home, "project"), { "greeting.txt": "hello\n" });
  await chat.begin({ provider: "claude-api", mode: "autopilot", workspace });
  model.script.push({ text: "First the file.", ...bash("touch new.txt") }, bash("tail -f new.txt"));
  await chat.send("Make a file and watch it.");
  await expect(page.locator(".progress")).toContainText(/\$0\.\d+ · 4\.8K in · 320 out/);
  await chat.choose("☠️ Kill session");
  await button(chat.dialog, "Kill session").click();
  await expect(chat.turns).toContainText(/session_killed.*1 file changed.*4\.8K in · 320 out/);
});

test("a slow launch reads Preparing, and says what it waits for", async ({ page, chat, server, model }) => {
  const command = `until [ -e ${server.home}/go ]; do sleep 0.1; done`;
  const hooks = { SessionStart: [{ hooks: [{ type: "command", command }] }] };
  await mkdir(path.join(server.home, ".claude"), { recursive: true });
  await writeFile(path.join(server.home, ".claude/settings.json"), JSON.stringify({ hooks }));
  await chat.begin({ provider: "claude-api", mode: "autopilot" });
  model.script.push(...[1, 2, 3, 4].map((n) => bash(`echo ${n}`)));
  await chat.send("hello");
  const notice = page.getByText(/Waiting for .*SessionStart/);
  await expect(notice).toBeVisible();
  await expect(page.locator(".progress")).toContainText("Preparing");
  await writeFile(path.join(server.home, "go"), "");
  await expect(chat.turns).toContainText(/3 steps.*Done\./);
  await expect(notice).toBeVisible();
});

test("a turn whose calls nobody answered fails, and can be resent", async ({ page, chat, model }) => {
  await chat.begin({ provider: "claude-api", card_timeout_seconds: 0 });
  model.script.push(bash("touch a"));
  await chat.send("Make a file.");
  await expect(chat.turns).toContainText("Error code: relay.unanswered.");
  await button(page, "Resend").click();
  await expect(chat.turns).toHaveText([/Resent/, /Done\./]);
});

test("a provider whose key was refused reads not ready, and can still be tried", async ({ page, chat, model }) => {
  await chat.visit("/");
  await expect(page.getByRole("radio", { name: "Claude API" })).toBeChecked();
  model.script.push({ status: 401 });
  await chat.box.fill("hello");
  await chat.sendButton.click();
  await expect(chat.turns).toContainText("relay.bad_key");
  await page.getByRole("link", { name: "New conversation" }).click();
  await expect(page.getByRole("link", { name: "Not ready" })).toBeVisible();
  await page.getByRole("radio", { name: "Demo" }).check();
  await page.getByText(/\d not ready/).click();
  await button(page, "Try Claude API anyway").click();

  model.script.length = 0;
  await chat.box.fill("again");
  await chat.sendButton.click();
  await expect(chat.turns).toContainText("Done.");
  await page.getByRole("link", { name: "New conversation" }).click();
  await expect(page.getByRole("radio", { name: "Claude API" })).toBeChecked();
  await expect(page.getByRole("link", { name: "Not ready" })).toBeHidden();
});

test("the options show the model that the conversation has, and clear it", async ({ page, chat, server, model }) => {
  const id = await chat.begin({ provider: "claude-api" });
  await server.ask(id, "hello");
  await chat.choose("Conversation options");
  const field = page.getByLabel("Model");
  const set = async (name: string) => {
    await field.fill(name);
    await field.press("Enter");
    await expect.poll(async () => (await server.conversation(id)).model ?? "").toBe(name);
    await server.ask(id, "Who are you?");
    return model.models.at(-1);
  };
  expect(await set("haiku")).toContain("haiku");
  await server.ask(id, "/model opus");
  await expect(field).toHaveValue(/opus/);
  expect(await set("")).toBe(model.models[0]);
  await expect(field).toHaveValue("");
});
