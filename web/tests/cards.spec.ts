import { phone } from "./support/browser.ts";
import { button, expect, test } from "./support/fixtures.ts";

test("a question survives a reload and takes free text", async ({ page, chat }) => {
  await chat.begin();
  await page.getByRole("button", { name: "Answer a question" }).click();
  await expect(page.getByText("Waiting for your answer")).toBeVisible();
  await page.reload();
  await expect(button(page, "Answer")).toBeDisabled();
  await page.getByRole("radio", { name: "Upstream" }).check();
  await page.getByLabel("Or write your own answer").fill("In circles");
  await page.keyboard.press("Enter");
  await expect(chat.turns).toContainText("I was told: In circles");
});

test("of two devices that answer one card the first wins, and both show it", async ({ page, chat, device }) => {
  const id = await chat.begin();
  const late = await device({ ...phone, serviceWorkers: "block" });
  await late.visit(`/c/${id}`);
  await chat.send("/ask");
  await page.getByRole("radio", { name: "Upstream" }).check();
  await late.page.getByRole("radio", { name: "Downstream" }).check();
  await late.page.route("**/answer", async (route) => {
    await button(page, "Answer").click();
    await expect(chat.turns).toContainText("I was told");
    await route.continue();
  });
  await button(late.page, "Answer").tap();

  await expect(late.notices).toContainText(/already/);
  for (const { turns } of [chat, late]) {
    await expect(turns).toContainText(/Answered\s*Upstream\s*I was told: Upstream/);
    await expect(turns).not.toContainText("Downstream");
  }
});

test("a plan is shown, and approved or rejected with a reason", async ({ page, chat }) => {
  await chat.begin({ mode: "plan" });
  await chat.send("/plan");
  await expect(page.getByRole("group", { name: "Plan" }).getByRole("listitem")).toHaveCount(3);
  await page.getByLabel("If you reject it").fill("Take the bridge.");
  await button(page, "Reject").click();
  await expect(chat.turns).toContainText(/Rejected.*The plan was denied\..*Take the bridge\./);
  await chat.send("/plan");
  await button(page, "Approve").click();
  await expect(chat.turns.last()).toContainText(/Approved.*The plan was allowed\./);
});

test("a permission holds for the conversation until it is revoked", async ({ page, chat }) => {
  await chat.begin();
  await chat.send("/permission make test");
  await expect(page.getByRole("group", { name: "Permission" }).locator("pre")).toHaveText("make test");
  await button(page, "Allow for this conversation").click();
  await expect(chat.sendButton).toHaveText("Send");
  await chat.send("/permission make test");
  await expect(chat.turns).toHaveText([/was allowed/, /was allowed/]);

  await chat.choose("Conversation options");
  await button(page, "Revoke").click();
  await expect(button(page, "Revoke")).toBeHidden();
  await button(page, "Close").click();
  await chat.send("/permission make test");
  await button(page, "Deny").click();
  await expect(chat.turns.last()).toContainText("The permission was denied.");
});

test("a permission spells out characters that would disguise its command", async ({ page, chat }) => {
  await chat.begin();
  await chat.send("/permission cat \u202Etxt.exe");
  await expect(page.getByRole("group", { name: "Permission" }).locator("pre")).toHaveText("cat ⟨U+202E⟩txt.exe");
});
