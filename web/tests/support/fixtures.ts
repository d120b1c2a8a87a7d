import { test as base, expect, type BrowserContext, type BrowserContextOptions } from "@playwright/test";
import { Chat } from "./chat.ts";
import { Server, type Environment } from "./server.ts";

interface Fixtures {
  environment: Environment;
  server: Server;
  chat: Chat;
  /** Opens another browser, with cookies and storage of its own. */
  device: (options?: BrowserContextOptions) => Promise<Chat>;
}

/** Returns a list that collects uncaught errors and breaches of the content security policy. */
function watchForFaults(context: BrowserContext): string[] {
  const faults: string[] = [];
  context.on("weberror", (error) => faults.push(String(error.error().stack)));
  context.on("console", (message) => {
    if (message.page()?.url().includes("/monitor/")) return; // its policy is there to block its fonts
    if (message.text().includes("Content Security Policy")) faults.push(message.text());
  });
  return faults;
}

/** Each test has a relay of its own. */
export const test = base.extend<Fixtures>({
  environment: [{}, { option: true }],

  server: async ({ environment }, use, testInfo) => {
    const server = await Server.create();
    await server.start(environment);
    await use(server);
    await server.remove();
    if (testInfo.status !== testInfo.expectedStatus) await testInfo.attach("relay log", { body: server.output });
  },

  chat: async ({ page, context, server }, use) => {
    const faults = watchForFaults(context);
    await use(new Chat(page, server));
    expect(faults).toEqual([]);
  },

  device: async ({ browser, server }, use) => {
    const opened = new Map<BrowserContext, string[]>();
    await use(async (options) => {
      const context = await browser.newContext(options);
      opened.set(context, watchForFaults(context));
      return new Chat(await context.newPage(), server);
    });
    for (const context of opened.keys()) await context.close();
    expect([...opened.values()].flat()).toEqual([]);
  },
});

export { button } from "./chat.ts";
export { expect };
