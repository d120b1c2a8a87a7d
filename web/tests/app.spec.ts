import { createECDH, randomBytes } from "node:crypto";
import { expect, test } from "./support/fixtures.ts";

test.use({ permissions: ["notifications"] });

test("the page can be installed", async ({ page, context, chat }) => {
  await chat.visit("/");
  const { installabilityErrors } = await (await context.newCDPSession(page)).send("Page.getInstallabilityErrors");
  expect(installabilityErrors.filter(({ errorId }) => errorId !== "in-incognito")).toEqual([]);
});

test("notifications are off until asked for, and can be turned off again", async ({ page, chat }) => {
  // No push service is within reach, so the browser's subscription is made up. No turn runs, so nothing is sent to it.
  const keys = { p256dh: createECDH("prime256v1").generateKeys("base64url"), auth: randomBytes(16).toString("base64url") };
  const endpoint = "https://push.example.com/send/1";
  await page.addInitScript(
    (json) => {
      let current: unknown = null;
      PushManager.prototype.getSubscription = () => Promise.resolve(current as PushSubscription | null);
      PushManager.prototype.subscribe = (options) => {
        current = { ...json, options, toJSON: () => json, unsubscribe: () => Promise.resolve(true) };
        return Promise.resolve(current as PushSubscription);
      };
    },
    { endpoint, keys },
  );
  const calls: string[] = [];
  page.on("response", (response) => {
    if (response.url().includes("/push/subscriptions")) calls.push(`${response.request().method()} ${response.status()}`);
  });
  await chat.visit("/settings");
  const toggle = page.getByRole("switch", { name: "Notifications" });
  await expect(toggle).not.toBeChecked();
  await toggle.click();
  await expect.poll(() => calls).toEqual(["POST 204"]);
  await page.waitForFunction(() => localStorage.getItem("push"));
  await page.reload();
  await expect.poll(() => calls).toEqual(["POST 204", "POST 204"]);
  await toggle.click();
  await expect.poll(() => calls.at(-1)).toBe("DELETE 204");
  await expect(toggle).not.toBeChecked();
});

test("a push shows as a notification, once", async ({ page, context, chat, server }) => {
  await chat.visit("/");
  await page.waitForFunction(() => navigator.serviceWorker.controller);
  const devtools = await context.newCDPSession(page);
  const registered = new Promise<string>((resolve) => {
    devtools.on(
      "ServiceWorker.workerRegistrationUpdated",
      ({ registrations: [first] }) => first && resolve(first.registrationId),
    );
  });
  await devtools.send("ServiceWorker.enable");
  const registrationId = await registered;
  // Listing notifications while one is on its way can make Chromium forget it, so the test waits for the calls first.
  const worker = context.serviceWorkers()[0] ?? (await context.waitForEvent("serviceworker"));
  const calls = await worker.evaluateHandle(() => {
    const calls = { finished: 0 };
    const { registration } = self as unknown as { registration: ServiceWorkerRegistration };
    const show = registration.showNotification.bind(registration);
    registration.showNotification = (...args) => show(...args).finally(() => calls.finished++);
    return calls;
  });
  const finished = { title: "Finished", body: "echo: hi", url: "/c/1", tag: "a" };
  for (const push of [finished, finished, { ...finished, title: "Failed", tag: "b" }]) {
    await devtools.send("ServiceWorker.deliverPushMessage", { origin: server.url, registrationId, data: JSON.stringify(push) });
  }
  await expect.poll(() => calls.jsonValue()).toEqual({ finished: 3 });
  const shown = () =>
    page.evaluate(async () => {
      const notifications = await (await navigator.serviceWorker.ready).getNotifications();
      return notifications.map(({ title, body, data }) => [title, body, data].join(" | ")).sort();
    });
  await expect.poll(shown).toEqual(["Failed | echo: hi | /c/1", "Finished | echo: hi | /c/1"]);
});
