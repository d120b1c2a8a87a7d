import { lanHost } from "./support/browser.ts";
import { button, expect, test } from "./support/fixtures.ts";

test("the sign-in link leads to a first reply, and its token is kept nowhere", async ({ page, context, chat, server }) => {
  await page.goto(server.link);
  await page.getByRole("button", { name: "Say hello" }).click();
  await expect(chat.turn("Hello")).toContainText("echo: Hello");

  const { entries } = await (await context.newCDPSession(page)).send("Page.getNavigationHistory");
  expect(entries.map((entry) => entry.url)).toEqual(["about:blank", `${server.url}/`, page.url()]);
  const state = await context.storageState();
  expect(JSON.stringify(state)).not.toContain("a-token");
  expect(state.cookies).toMatchObject([{ httpOnly: true, sameSite: "Strict" }]);
});

test("the form refuses a wrong token, and the right one opens the address that was asked for", async ({ page, chat, server }) => {
  await page.goto(`${server.url}/c/${await server.converse({ title: "Wanted" })}`);
  await page.getByLabel("Access token").fill("not the token");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toHaveText("The token is wrong.");
  await page.getByLabel("Access token").fill(server.token);
  await button(page, "Sign in").click();
  await expect(page.getByRole("heading", { name: "Wanted" })).toBeVisible();
  await expect(chat.box).toBeFocused();
});

test("a link with a wrong token says so", async ({ page, server }) => {
  await page.goto(`${server.url}/#token=wrong`);
  await expect(page.getByRole("alert")).toHaveText("The token is wrong.");
  await expect(page).toHaveURL(`${server.url}/`);
});

test("signing out revokes the cookie and forgets drafts", async ({ page, context, chat }) => {
  await chat.visit("/");
  await chat.box.fill("a secret draft");
  const cookies = await context.cookies();
  await chat.list.getByRole("link", { name: "Settings" }).click();
  await button(page, "Sign out").click();
  await expect(page.getByLabel("Access token")).toBeVisible();
  expect(JSON.stringify(await context.storageState())).not.toContain("secret");

  await context.addCookies(cookies);
  await page.reload();
  await expect(page.getByLabel("Access token")).toBeVisible();
});

test("a message sent after the session ended goes out once the user is back in", async ({ page, context, chat, server }) => {
  await chat.begin();
  await expect(chat.list.getByRole("listitem")).toBeVisible();
  await context.clearCookies();
  await chat.box.fill("still here");
  await chat.box.press("Enter");
  await page.getByLabel("Access token").fill(server.token);
  await page.keyboard.press("Enter");
  await expect(chat.turns).toHaveText([/echo: still here/]);
});

test("the chat works on plain HTTP, where the browser offers less", async ({ page, chat, server }) => {
  await chat.begin({}, server.url.replace("127.0.0.1", lanHost));
  expect(await page.evaluate(() => isSecureContext)).toBe(false);
  await chat.send("over the LAN");
  await button(page, "Copy reply").click();
  await chat.box.press("ControlOrMeta+v");
  await expect(chat.box).toHaveValue("echo: over the LAN");
  await chat.list.getByRole("link", { name: "Settings" }).click();
  await expect(page.getByText("They need HTTPS.")).toBeVisible();
});
