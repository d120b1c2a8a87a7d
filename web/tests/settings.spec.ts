import { unwrap } from "@oar-relay/sdk";
import { expect, test } from "./support/fixtures.ts";

test("the limits move in steps of five minutes, from no limit to ten hours", async ({ page, chat, server }) => {
  await chat.visit("/settings");
  const settings = () => unwrap(server.client.api.GET("/v1/settings"));
  const turn = page.getByLabel("Max turn duration");
  const background = page.getByLabel("Background task timeout");
  await expect(background).toHaveAttribute("aria-valuetext", "4 h");
  await turn.press("ArrowRight");
  await background.press("End");
  await expect.poll(settings).toMatchObject({ max_turn_minutes: 65, background_timeout_minutes: 600 });
  await turn.press("Home");
  await expect.poll(settings).toMatchObject({ max_turn_minutes: 0 });
  await page.reload();
  await expect(page.getByText("No limit")).toBeVisible();
});

test("settings lead to each provider, the workers and the monitor", async ({ page, context, chat }) => {
  await chat.visit("/settings");
  await page.getByRole("link", { name: "Providers" }).click();
  await page.getByRole("link", { name: /^Demo/ }).click();
  await expect(page.getByText("Ready", { exact: true })).toBeVisible();
  await page.getByRole("link", { name: "Workers" }).click();
  await expect(page.getByRole("main")).toContainText(/Online\s*Heartbeat\s*\d+ s ago/);

  await page.waitForFunction(() => navigator.serviceWorker.controller);
  const opened = context.waitForEvent("page");
  await page.getByRole("link", { name: "Asynq monitor" }).click();
  await expect(await opened).toHaveTitle(/Asynq/);
});

test("the theme follows the system unless one is chosen", async ({ page, chat }) => {
  await page.emulateMedia({ colorScheme: "dark" });
  await chat.visit("/settings");
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(21, 24, 26)");
  await page.getByLabel("Theme").selectOption("Light");
  await page.reload();
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(255, 255, 255)");
});
