import { Chat } from "./support/chat.ts";
import { expect, test } from "./support/fixtures.ts";
import { layWire } from "./support/wire.ts";

const offlineNotice = "You are offline. Message queued — it will send when the connection returns.";

test("messages sent offline survive a reload, and go out once and in order", async ({ page, context, chat, server }) => {
  using wire = await layWire(server.url);
  const id = await chat.begin({ delivery: "queue" }, wire.url);
  await page.waitForFunction(() => navigator.serviceWorker.controller);
  wire.cut();
  await context.setOffline(true);
  const texts = ["one", "two", "two", "three"];
  for (const text of texts) await chat.send(text);
  await expect(chat.turn("one")).toContainText(offlineNotice);

  await page.reload();
  await expect(chat.prompts).toHaveText(texts);
  await expect(chat.turn("three")).toContainText(offlineNotice);
  const second = new Chat(await context.newPage(), server);
  await second.page.goto(page.url());
  await expect(second.prompts).toHaveText(texts);

  wire.mend();
  await context.setOffline(false);
  for (const { turns } of [chat, second]) await expect(turns).toHaveText(texts.map((text) => new RegExp(`echo: ${text}`)));
  expect((await server.messages(id)).map((message) => message.text)).toEqual(texts);
});

test.describe("with requests intercepted", () => {
  test.use({ serviceWorkers: "block" });

  test("a send whose answer was lost is not doubled", async ({ page, chat, server }) => {
    const id = await chat.begin();
    await page.route(
      "**/messages",
      async (route) => {
        await route.fetch();
        await route.abort();
      },
      { times: 1 },
    );
    const repeated = page.waitForResponse((response) => response.status() === 202);
    await chat.send("once");
    await repeated;
    await expect(chat.turns).toHaveText([/echo: once/]);
    expect(await server.messages(id)).toHaveLength(1);
  });
});

test("the page catches up after its connection died silently", async ({ page, chat, server }) => {
  using wire = await layWire(server.url);
  await page.clock.install();
  const id = await chat.begin({}, wire.url);
  await chat.send("before");
  await expect(chat.list.getByRole("listitem")).toHaveText([/before/]);
  await expect(chat.turns).toHaveText([/echo: before/]);
  wire.silenceStreams();
  await server.ask(id, "meanwhile");
  await server.converse({ title: "Made meanwhile" });
  await expect(chat.turns).toHaveCount(1);

  await page.clock.fastForward("01:00");
  await expect(chat.turns).toHaveText([/echo: before/, /echo: meanwhile/]);
  await expect(chat.list).toContainText("Made meanwhile");
});

test("the page goes on across a restart of the relay", async ({ page, chat, server }) => {
  await chat.begin();
  await chat.send("before");
  await expect(chat.turns).toHaveText([/echo: before/]);
  await server.stop();
  await expect(page.getByText("Reconnecting")).toBeVisible();
  await chat.send("during");
  await server.start();
  await expect(chat.turns).toHaveText([/echo: before/, /echo: during/]);
  await expect(page.getByText("Reconnecting")).toBeHidden();
});

test("ten tabs leave connections free, and each stays up to date", async ({ context, server }) => {
  using wire = await layWire(server.url);
  const tabs = new Map<string, Chat>();
  for (let n = 0; n < 10; n++) {
    const tab = new Chat(await context.newPage(), server);
    tabs.set(await tab.begin({}, wire.url), tab);
  }
  await expect.poll(wire.streamCount).toBe(4);
  for (const id of tabs.keys()) await server.ask(id, `for ${id}`);
  for (const [id, tab] of tabs) await expect(tab.turns).toContainText(`echo: for ${id}`);

  const [first] = tabs.values();
  await first?.occupy();
  await expect.poll(wire.streamCount).toBe(4);
});
