import { mkdir, rm, writeFile } from "node:fs/promises";
import path from "node:path";
import { button, expect, test } from "./support/fixtures.ts";

test.describe("with long waits", () => {
  test.use({ environment: { OAR_RETRY_EARLY_FAILURE: "1h", OAR_RETRY_FAILURE: "1h" } });

  test("a retry shows its cause and countdown, and can be had now or cancelled", async ({ page, chat }) => {
    await chat.begin();
    await chat.send("/fail");
    await expect(chat.turns).toContainText(/The agent failed.*\. Retrying in 59 min \d+ s\./);
    await expect(page.getByText("The demo agent failed, as /fail asked.")).toBeVisible();
    await button(page, "Retry now").click();
    await page.getByText("Attempt 2").click();
    await expect(page.locator("details[open]")).toContainText(/demo/i);
    await expect(page.getByText("Attempt 1")).toBeVisible();
    await button(chat.turns, "Cancel").click();
    await expect(chat.turns).toContainText("Queued message cancelled.");
  });
});

test.describe("with short waits", () => {
  const waits = { OAR_RETRY_EARLY_FAILURE: "1ms", OAR_RETRY_FAILURE: "1ms", OAR_RETRY_DIED: "1ms" };
  test.use({ environment: waits });

  test("a message that runs out of attempts ends with its note", async ({ page, chat }) => {
    await chat.begin({ pause_on_failure: true });
    await chat.send("/fail");
    await expect(chat.turn("/fail")).toContainText(/Demo failed: The demo agent failed.*failed after 5 attempts/);
    await expect(page.getByText("This conversation is paused because a turn failed.")).toBeVisible();
    await button(page, "Resume").click();
    await chat.send("/crash");
    await expect(chat.turn("/crash")).toContainText(/crashed.*Mend what ends the agent on the worker/);
    await expect(chat.turn("/crash")).toContainText("Error code: relay.recovery_limit.");
  });
});

test.describe("with a short silence watch", () => {
  test.use({ environment: { OAR_TURN_STALL_MODEL: "1s", OAR_TURN_STALL_TOOL: "1s" } });

  test("a silent agent ends with a system note", async ({ chat }) => {
    await chat.begin();
    await chat.send("/hang");
    await expect(chat.turn("/hang")).toContainText(
      "System note: the demo runtime sent nothing for 1s while a model request was running, so the relay ended the turn.",
    );
    await chat.send("/sleep 1h");
    await expect(chat.turn("/sleep 1h")).toContainText("while a tool was running (sleep)");
  });
});

test("a usage limit parks the message until its reset", async ({ page, chat }) => {
  await chat.begin();
  await chat.send("/limit 1h");
  await expect(chat.turns).toContainText(/Parked\. Demo's usage limit was reached\. Goes on in 59 min/);
  await button(page, "Try now").click();
  await expect(button(page, "Copy reply")).toBeVisible();
});

test("a message behind one that hit a usage limit can be tried too", async ({ page, chat }) => {
  await chat.begin();
  await chat.occupy();
  for (const text of ["/limit 1h", "next"]) await chat.sendAs("Queue", text);
  await button(page, "Stop").click();
  await expect(button(page, "Try now")).toHaveCount(2);
  await button(chat.turn("/limit 1h"), "Cancel").click();
  await expect(button(page, "Try now")).toHaveCount(1);
  await button(chat.turn("next"), "Try now").click();
  await expect(chat.turn("next")).toContainText("echo: next");
});

test("a turn that is done without its answer says so", async ({ page, chat, server }) => {
  const id = await chat.begin({ card_timeout_seconds: 0 });
  const { state, notice = "?" } = await server.ask(id, "/permission make deploy");
  expect(state).toBe("done");
  await expect(page.getByRole("note")).toHaveText(notice);
});

test("Retry launches the agent again", async ({ page, chat, server }) => {
  const workspace = path.join(server.home, "project");
  await mkdir(workspace);
  await chat.begin({ workspace });
  await rm(workspace, { recursive: true });
  await chat.send("hello");
  await expect(chat.turns).toContainText("Error code: relay.no_workspace.");
  await mkdir(workspace);
  await button(page, "Retry").click();
  await expect(chat.turns).toHaveText([/echo: hello/]);
});

test("Claude settings leads to what the provider lacks", async ({ page, chat }) => {
  await chat.begin({ provider: "claude" });
  await chat.send("hello");
  await page.getByRole("link", { name: "Claude settings" }).click();
  await expect(page.getByRole("heading", { name: "Claude", exact: true })).toBeVisible();
  await expect(page.getByText("npm install -g @anthropic-ai/claude-code")).toBeVisible();
});

test("Install Grok CLI asks first, and shows how it went", async ({ page, chat }) => {
  await chat.begin({ provider: "grok" });
  await chat.send("hello");
  await expect(page.getByRole("link", { name: "Grok settings" })).toHaveAttribute("href", "/settings/providers/grok");
  await button(page, "Install Grok CLI").click();
  await button(chat.dialog, "Install").click();
  // The relay's PATH has no npm, so nothing is downloaded.
  await expect(page.getByText("The installation failed.")).toBeVisible();
  await expect(page.getByText(/needs npm/)).toBeVisible();
});

/** Stands in for a Grok CLI that is signed out, and whose login ends once the file "confirmed" exists. */
const signedOutGrok = `#!/bin/sh
if [ "$1" = login ]; then
  printf 'https://login.example/device\\nABCD-1234\\nWaiting...\\n' >&2
  until [ -e confirmed ]; do sleep 0.1; done
  exit
fi
read -r request
id=\${request#*'"id":'}
echo '{"jsonrpc":"2.0","id":'"\${id%%[,\\}]*}"',"result":{"protocolVersion":1,"agentInfo":{"version":"1.0.41"}}}'
cat >/dev/null
`;

test("Sign in to Grok shows the link and the code", async ({ page, chat, server }) => {
  await writeFile(path.join(server.programs, "grok"), signedOutGrok, { mode: 0o700 });
  await chat.begin({ provider: "grok" });
  await chat.send("hello");
  await button(page, "Sign in to Grok").click();
  await expect(page.getByRole("link", { name: "Open the sign-in page" })).toHaveAttribute("href", "https://login.example/device");
  await expect(page.getByText("ABCD-1234")).toBeVisible();
  await writeFile(path.join(server.home, "confirmed"), "");
  await expect(page.getByText("Signed in.", { exact: true })).toBeVisible();
});
