// Takes each screen wide and at 360 px, light and dark, into test-results/screens, and copies some to docs/images.
// The agent is the real Claude Code CLI on a scripted model.

import { chromium, type Page } from "@playwright/test";
import { copyFile, mkdir } from "node:fs/promises";
import path from "node:path";
import { desktop, launchOptions, phone } from "../tests/support/browser.ts";
import build, { root } from "../tests/support/build.ts";
import { makeRepository, startModel, type Step } from "../tests/support/claude.ts";
import { Server } from "../tests/support/server.ts";

const folder = "test-results/screens";
const published = {
  chat: "chat-wide-light",
  phone: "permission-phone-dark",
  start: "start-phone-light",
  queue: "queue-phone-light",
};

const reply = `The client gave up on the first \`503\`. It now retries, and waits twice as long each time:

\`\`\`go
for attempt := range maxAttempts {
	if err = c.put(ctx, file); !retryable(err) {
		return err
	}
	sleep(ctx, firstWait<<attempt) // 250 ms, 500 ms, 1 s
}
\`\`\``;

const source = "package uploader\n\nconst maxAttempts = 1\n";
const read = (folder: string): Step => ({ tool: ["Read", { file_path: path.join(folder, "client.go") }] });
const edit = (folder: string): Step => ({
  tool: ["Edit", { file_path: path.join(folder, "client.go"), old_string: "= 1", new_string: "= 6" }],
});

async function stage(server: Server, { script }: Awaited<ReturnType<typeof startModel>>) {
  const workspace = makeRepository(path.join(server.home, "uploader"), { "client.go": source });

  await server.ask(await server.converse({ title: "Update the changelog" }), "Hello");
  const failure = await server.converse({ title: "Bump the dependencies", max_attempts: 1 });
  await server.ask(failure, "/fail");
  await server.client.send(failure, "/limit 45m");
  const question = await server.converse({ title: "Choose a direction" });
  await server.ask(question, "/background 2h");
  await server.ask(question, "/ask");

  const queue = await server.converse({ title: "Split the billing package" });
  for (const text of ["/sleep 1h", "Move the invoices next.", "Then update the docs."]) await server.client.send(queue, text);

  const chat = await server.converse({ provider: "claude-api", workspace, title: "Retry failed uploads" });
  script.push(read(workspace), edit(workspace), { text: reply });
  await server.ask(chat, "Uploads fail when the storage service restarts. Can you fix that?");

  const copy = makeRepository(path.join(server.home, "uploader-v2"), { "client.go": source });
  const permission = await server.converse({
    provider: "claude-api",
    workspace: copy,
    title: "Allow more attempts",
    mode: "ask",
  });
  script.push(read(copy), { text: "Six attempts cover a restart.", ...edit(copy) });
  await server.ask(permission, "Make uploads outlast a slow restart.");

  script.push({ tool: ["Bash", { command: "tail -f client.go" }] });
  await server.client.send(chat, "Watch the file while I test it.");
  await server.client.send(chat, "Then add a line to the changelog.");
  return { chat, permission, question, queue, failure };
}

async function shoot(page: Page, name: string) {
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: `${folder}/${name}-${colorScheme}.png`, animations: "disabled" });
  }
}

async function tour(page: Page, server: Server, ids: Awaited<ReturnType<typeof stage>>, size: string) {
  const click = (name: string) => page.getByRole("button", { name, exact: true }).click();
  const visit = async (name: string, address: string | undefined, landmark: string) => {
    if (address) await page.goto(server.url + address);
    await page.locator(landmark).first().waitFor();
    await shoot(page, `${name}-${size}`);
  };
  await visit("sign-in", "/", "form");
  await page.goto(server.link);
  await visit("start", undefined, ".chips label");
  await page.getByRole("radio", { name: "Demo" }).check();
  await page.getByRole("radio", { name: "Repository" }).check();
  await visit("start-demo", undefined, ".examples");
  await click("Browse");
  await visit("folders", undefined, ".folders button");
  await visit("chat", `/c/${ids.chat}`, ".hljs-keyword");
  await click("Menu");
  await visit("menu", undefined, "text=pending=");
  await click("Conversation options");
  await visit("options", undefined, "dialog");
  await visit("permission", `/c/${ids.permission}`, ".hljs-addition");
  await visit("question", `/c/${ids.question}`, ".card");
  await visit("failure", `/c/${ids.failure}`, ".requeued");
  await visit("queue", `/c/${ids.queue}`, ".steps");
  if (size === "phone") {
    await click("Show conversations");
    await visit("drawer", undefined, ".scrim");
  }
  await visit("settings", "/settings", ".limit");
  await visit("providers", "/settings/providers", ".badge");
  await visit("provider", "/settings/providers/grok", ".badge");
  await visit("workers", "/settings/workers", ".badge");
}

build();
const server = await Server.create();
const model = await startModel();
const browser = await chromium.launch(launchOptions);
try {
  await server.start(model.environment);
  const ids = await stage(server, model);
  await tour(await browser.newPage({ ...desktop, viewport: { width: 1280, height: 820 } }), server, ids, "wide");
  await tour(await browser.newPage(phone), server, ids, "phone");
  await mkdir(path.join(root, "docs/images"), { recursive: true });
  for (const [name, shot] of Object.entries(published)) {
    await copyFile(`${folder}/${shot}.png`, path.join(root, `docs/images/${name}.png`));
  }
} finally {
  await browser.close();
  await server.remove();
  model.close();
}
