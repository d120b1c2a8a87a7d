import { mkdir } from "node:fs/promises";
import path from "node:path";
import { button, expect, test } from "./support/fixtures.ts";

test("the start page says why a provider is not ready, and starts in a chosen folder and mode", async ({
  page,
  chat,
  server,
}) => {
  const workspace = path.join(server.home, "code", "my project");
  await mkdir(workspace, { recursive: true });
  await chat.visit("/");
  await page.getByText(/\d+ not ready/).click();
  await expect(page.getByRole("listitem").filter({ hasText: "Claude Cloud" })).toContainText("ANTHROPIC_API_KEY");

  await page.getByRole("radio", { name: "Plan" }).check();
  await page.getByRole("radio", { name: "Folder", exact: true }).check();
  await chat.box.fill("first words");
  await chat.sendButton.click();
  await expect(chat.notices).toContainText("Choose a folder first.");

  await button(page, "Browse").click();
  await button(chat.dialog, "code").click();
  await button(chat.dialog, "my project").click();
  await expect(chat.dialog).toContainText(workspace);
  await button(page, "Use this folder").click();
  await chat.sendButton.click();
  await expect(chat.turns).toHaveText([/echo: first words/]);
  expect(await server.conversation(path.basename(page.url()))).toMatchObject({ workspace, mode: "plan" });

  await chat.list.getByRole("link", { name: "New conversation" }).click();
  await expect(chat.box).toHaveValue("");
  await expect(page.getByLabel("Folder path")).toHaveValue(workspace);
});

test("the list marks what is busy, needs an answer or failed, as it happens", async ({ page, chat, server }) => {
  await chat.visit("/");
  const marks = { "/sleep 1h": "Busy", "/ask": "Needs your answer", "/fail": "Failed" };
  for (const [script, name] of Object.entries(marks)) {
    await server.client.send(await server.converse({ max_attempts: 1 }), script);
    await expect(chat.list.getByRole("link", { name: script }).getByRole("img", { name })).toBeVisible();
  }
  await expect(page).toHaveTitle("(1) New conversation · OAR");

  await chat.list.getByRole("link", { name: "/sleep" }).click();
  await button(page, "Stop").click();
  await expect(chat.list.getByRole("img", { name: "Busy" })).toBeHidden();
});

test("conversations are filtered, renamed and deleted, on every device", async ({ page, chat, server, device }) => {
  await server.converse({ title: "Apples" });
  const id = await chat.begin({ title: "Pears" });
  const other = await device();
  await other.visit(`/c/${id}`);

  await page.getByLabel("Filter conversations").fill(" APP");
  await expect(chat.list.getByRole("listitem")).toHaveText([/Apples/]);
  await page.getByLabel("Filter conversations").clear();

  await chat.choose("Rename");
  await page.getByLabel("Title").fill("<b>Plums</b>");
  await page.keyboard.press("Enter");
  await expect(other.page.getByRole("heading", { level: 1 })).toHaveText("<b>Plums</b>");

  await chat.choose("Delete conversation");
  await button(chat.dialog, "Delete").click();
  await expect(page).toHaveURL(`${server.url}/`);
  await expect(chat.list.getByRole("listitem")).toHaveText([/Apples/]);
  await expect(other.page.getByText("This conversation was deleted")).toBeVisible();
  await other.page.reload();
  await expect(other.page.getByText("This conversation was deleted")).toBeVisible();
});

test("a conversation's options are saved", async ({ page, chat, server }) => {
  const id = await chat.begin();
  await chat.choose("Conversation options");
  await page.getByLabel("Mode", { exact: true }).selectOption("Autopilot");
  await page.getByLabel("Model").fill("large");
  await page.keyboard.press("Tab");
  await page.getByLabel("Delivery").selectOption("Queue");
  await page.getByLabel("Card timeout").selectOption("Do not wait");
  await page.getByLabel("Attempts").selectOption("2");
  await page.getByLabel("Pause on failure").click();
  const options = { mode: "autopilot", model: "large", delivery: "queue", card_timeout_seconds: 0, max_attempts: 2 };
  await expect.poll(() => server.conversation(id)).toMatchObject({ ...options, pause_on_failure: true });

  await page.keyboard.press("Escape");
  await chat.send("/ask");
  await expect(chat.turn("/ask")).toContainText("Not answered");
  await chat.occupy();
  await expect(chat.sendButton).toHaveText("Queue");
});

test("a busy conversation says who else works in its folder", async ({ page, chat, server }) => {
  const workspace = path.join(server.home, "shared");
  await mkdir(workspace);
  await chat.begin({ workspace });
  await chat.occupy();
  await server.client.send(await server.converse({ workspace, title: "Neighbour" }), "/sleep 1h");
  await expect(page.getByText("Neighbour is working in the same folder.")).toBeVisible();
});
