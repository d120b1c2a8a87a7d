import { expect, type Locator, type Page } from "@playwright/test";
import type { Server } from "./server.ts";

export const button = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true });

/** The page, as a user works it. */
export class Chat {
  readonly box: Locator;
  readonly sendButton: Locator;
  readonly turns: Locator;
  readonly prompts: Locator;
  readonly transcript: Locator;
  readonly list: Locator;
  readonly notices: Locator;
  readonly dialog: Locator;

  constructor(
    readonly page: Page,
    readonly server: Server,
  ) {
    this.box = page.getByRole("textbox", { name: "Message", exact: true });
    this.sendButton = page.locator(".send > button");
    this.turns = page.getByRole("article");
    this.prompts = page.locator(".bubble");
    this.transcript = page.getByRole("region", { name: "Transcript" });
    this.list = page.getByRole("navigation", { name: "Conversations" });
    this.notices = page.getByRole("status", { name: "Notices" });
    this.dialog = page.getByRole("dialog");
  }

  /** Signs in and opens an address, on the relay itself or by way of another origin. */
  async visit(address: string, origin = this.server.url) {
    await this.page.goto(`${origin}${address}#token=${encodeURIComponent(this.server.token)}`);
    await expect(button(this.page, "Menu")).toBeVisible();
  }

  /** Opens a new conversation, and returns its id. */
  async begin(options: Parameters<Server["converse"]>[0] = {}, origin?: string): Promise<string> {
    const id = await this.server.converse(options);
    await this.visit(`/c/${id}`, origin);
    await expect(this.transcript).toContainText(/The demo agent|No messages yet/);
    return id;
  }

  async send(text: string) {
    await this.box.fill(text);
    await this.sendButton.click();
    await expect(this.box).toHaveValue("");
  }

  async sendAs(delivery: string, text: string) {
    await this.box.fill(text);
    await button(this.page, "Other ways to send").click();
    await this.page
      .getByRole("group", { name: "Other ways to send" })
      .getByRole("button", { name: new RegExp(`^${delivery}`) })
      .click();
  }

  /** Starts a turn that runs until it is stopped, and takes steers. */
  async occupy() {
    await this.send("/sleep 1h");
    await expect(this.turn("/sleep 1h").getByRole("img", { name: "Running" })).toBeVisible();
  }

  turn(prompt: string): Locator {
    return this.turns.filter({ has: this.prompts.getByText(prompt, { exact: true }) });
  }

  async choose(item: string) {
    await button(this.page, "Menu").click();
    await button(this.page, item).click();
  }
}
