import { phone } from "./support/browser.ts";
import { expect, test } from "./support/fixtures.ts";

test("each conversation keeps its draft through a reload, until it is sent", async ({ page, chat, server }) => {
  await server.converse({ title: "Other" });
  await chat.begin({ title: "Mine" });
  await chat.box.fill("half a thought");
  await chat.list.getByRole("link", { name: "Other" }).click();
  await expect(chat.box).toHaveValue("");
  await page.goBack();
  await page.reload();
  await expect(chat.box).toHaveValue("half a thought");
  await chat.box.press("Enter");
  await expect(chat.turns).toContainText("echo: half a thought");
  await page.reload();
  await expect(chat.box).toHaveValue("");
});

test("Enter sends, but not with Shift or in the middle of IME input", async ({ page, context, chat }) => {
  await chat.begin();
  await chat.box.pressSequentially("one");
  await chat.box.press("Shift+Enter");
  const devtools = await context.newCDPSession(page);
  await devtools.send("Input.imeSetComposition", { text: "にほん", selectionStart: 3, selectionEnd: 3 });
  await devtools.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 13 });
  await devtools.send("Input.insertText", { text: "日本" });
  await expect(chat.box).toHaveValue("one\n日本");
  await chat.box.press("Enter");
  await expect(chat.prompts).toHaveText(["one\n日本"]);
});

test("on a phone Enter starts a new line", async ({ device }) => {
  const chat = await device(phone);
  await chat.begin();
  await chat.box.pressSequentially("one\ntwo");
  await expect(chat.box).toHaveValue("one\ntwo");
  await chat.sendButton.tap();
  await expect(chat.turns).toHaveText([/echo: one\s*two/]);
});
