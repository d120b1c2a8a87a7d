import { AxeBuilder } from "@axe-core/playwright";
import type { Page } from "@playwright/test";
import { desktop, phone } from "./support/browser.ts";
import { button, expect, test } from "./support/fixtures.ts";

async function audit(page: Page, landmark: string) {
  await page.locator(landmark).first().waitFor();
  const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect.soft(serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`))).toEqual([]);
  const tooWide = await page
    .locator("html, .scroller, dialog")
    .evaluateAll((all) => all.filter((e) => e.scrollWidth > e.clientWidth).length);
  expect.soft(tooWide, `sideways scrolling at ${landmark}`).toBe(0);
}

for (const [name, options] of [
  ["wide and light", { ...desktop, colorScheme: "light" }],
  ["at 360 px and dark", { ...phone, colorScheme: "dark" }],
] as const) {
  test(`every screen fits and has no serious axe finding, ${name}`, async ({ server, device }) => {
    const id = await server.converse({ max_attempts: 1 });
    const code = `\n\`\`\`go\nfunc f() string { return "${"wide ".repeat(40)}" } // 1\n\`\`\`\n\n\`\`\`diff\n-a\n+b\n\`\`\`\n${"x".repeat(300)}`;
    for (const text of [code, "/sleep 1ms", "/fail", "/background 1h", "/permission ls"]) await server.ask(id, text);
    await server.client.send(id, "queued");
    const question = await server.converse();
    await server.ask(question, "/ask");

    const chat = await device(options);
    const { page } = chat;
    await page.goto(server.url);
    await audit(page, "form");
    await chat.visit("/");
    await page.getByText(/\d+ not ready/).click();
    await audit(page, ".unready");
    await chat.visit(`/c/${id}`);
    await button(page, "Menu").click();
    await audit(page, ".hljs-keyword");
    await button(page, "Conversation options").click();
    await audit(page, "dialog");
    const screens = {
      [`/c/${question}`]: ".card",
      "/settings": ".limit",
      "/settings/providers": ".badge",
      "/settings/workers": ".badge",
    };
    for (const [address, landmark] of Object.entries(screens)) {
      await chat.visit(address);
      await audit(page, landmark);
    }
  });
}

test("a card, the menu and a dialog work by keyboard alone", async ({ page, chat }) => {
  await chat.begin();
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await page.keyboard.type("/ask\n");
  await expect(page.getByText("Waiting for your answer")).toBeVisible();
  await press("Shift+Tab", "Shift+Tab", "Shift+Tab", "Shift+Tab", "Space", "Enter");
  await expect(chat.turns).toContainText("I was told: ");

  await button(page, "Menu").press("Enter");
  await expect(button(page, "🚮 Empty queue")).toBeVisible();
  await press("ArrowDown", "ArrowDown", "Enter");
  await expect(button(chat.dialog, "Cancel")).toBeFocused();
  await press("Escape");
  await expect(chat.dialog).toBeHidden();
  await expect(button(page, "Menu")).toBeFocused();
});

test("on a phone the conversations are in a drawer", async ({ server, device }) => {
  await server.converse({ title: "In the drawer" });
  const chat = await device(phone);
  await chat.visit("/");
  await expect(chat.list).toBeHidden();
  await button(chat.page, "Show conversations").tap();
  await chat.list.getByRole("link", { name: "In the drawer" }).tap();
  await expect(chat.page.getByRole("heading", { name: "In the drawer" })).toBeVisible();
  await expect(chat.list).toBeHidden();
});
