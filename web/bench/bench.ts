// Measures the client in Chromium, against the built relay on loopback.

import { chromium, type Page } from "@playwright/test";
import { desktop, launchOptions } from "../tests/support/browser.ts";
import build from "../tests/support/build.ts";
import { Server } from "../tests/support/server.ts";

const messages = 5000;
const opens = 9;
/** The demo agent's chunks are 20 bytes each. */
const streamMegabyte = "/stream 50000 100us";

function summarize(samples: number[]): string {
  const sorted = samples.toSorted((a, b) => a - b);
  const at = (share: number) => sorted[Math.ceil(share * sorted.length) - 1]?.toFixed(0) ?? "?";
  return `median ${at(0.5)} ms, p95 ${at(0.95)} ms, max ${at(1)} ms (n=${sorted.length})`;
}

async function firstViewScript(page: Page, server: Server): Promise<string> {
  await page.goto(server.link);
  await page.getByRole("radio", { name: "Demo" }).waitFor();
  const bytes = await page.evaluate(() =>
    (performance.getEntriesByType("resource") as PerformanceResourceTiming[])
      .filter(({ name }) => name.endsWith(".js"))
      .reduce((sum, { encodedBodySize }) => sum + encodedBodySize, 0),
  );
  return `${(bytes / 1000).toFixed(1)} kB`;
}

/** Runs in the page. It marks each click, and the first frame that is painted with a transcript in it. */
function markTranscript() {
  addEventListener("click", ({ timeStamp }) => performance.mark("click", { startTime: timeStamp }), true);
  let shown = false;
  new MutationObserver(() => {
    const before = shown;
    shown = !!document.querySelector("article");
    if (shown && !before) requestAnimationFrame(() => setTimeout(() => performance.mark("painted")));
  }).observe(document, { childList: true, subtree: true });
}

/** Returns a function that tells how much CPU time the page's main thread has used since. Other load hardly changes that. */
async function meterCpu(page: Page): Promise<() => Promise<number>> {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  return async () => {
    const { metrics } = await devtools.send("Performance.getMetrics");
    await devtools.detach();
    return 1000 * (metrics.find(({ name }) => name === "TaskDuration")?.value ?? NaN);
  };
}

async function timeOpening(page: Page, open: () => Promise<unknown>): Promise<string> {
  const samples = [];
  for (let n = 0; n < opens; n++) {
    await page.getByRole("link", { name: "Settings" }).click();
    await page.getByLabel("Theme").waitFor();
    await page.evaluate(() => performance.clearMarks());
    await open();
    const painted = await page.waitForFunction(() => performance.getEntriesByName("painted")[0]?.startTime, null, {
      polling: 500,
    });
    const clicked = await page.evaluate(() => performance.getEntriesByName("click")[0]?.startTime ?? 0);
    samples.push(Number(await painted.jsonValue()) - clicked);
    await page.getByText(`Message ${messages}.`).first().waitFor();
  }
  return summarize(samples);
}

/** Types until `done` settles, and times each key from its press to the frame that shows it. */
async function timeTyping(page: Page, done: Promise<unknown>): Promise<string> {
  const box = page.getByRole("textbox", { name: "Message" });
  const samples = await box.evaluateHandle((element) => {
    const delays: number[] = [];
    element.addEventListener("keydown", ({ timeStamp }) => {
      requestAnimationFrame(() => setTimeout(() => delays.push(performance.now() - timeStamp)));
    });
    return delays;
  });
  await box.clear();
  const over = done.then(() => true);
  while (!(await Promise.race([over, page.keyboard.type("a ", { delay: 50 })])));
  return summarize(await samples.jsonValue());
}

build();
const server = await Server.create();
const browser = await chromium.launch(launchOptions);
try {
  await server.start();
  const page = await browser.newPage(desktop);
  await page.addInitScript(markTranscript);
  console.log(`web: script for the first view, gzipped: ${await firstViewScript(page, server)}`);

  const long = await server.converse({ title: "Long" });
  await server.fill(
    long,
    messages,
    (n) => `Message ${n}.\n\n${"Some **bold** text, and some `code`. ".repeat(10)}\n\n- one\n- two`,
  );
  const byClick = await timeOpening(page, () => page.getByRole("link", { name: "Long" }).click());
  console.log(`web: opening ${messages} messages from the list: ${byClick}`);
  const byAddress = await timeOpening(page, () => page.goto(`${server.url}/c/${long}`));
  console.log(`web: opening ${messages} messages by their address: ${byAddress}`);

  console.log(`web: key to frame while idle: ${await timeTyping(page, page.waitForTimeout(5000))}`);
  const cpuUsed = await meterCpu(page);
  const streamed = server.ask(long, streamMegabyte);
  const typing = await timeTyping(page, streamed);
  const { reply, duration_ms = 0 } = await streamed;
  const cpu = await cpuUsed();
  await page.getByText(reply.slice(-20).trim()).waitFor();
  console.log(`web: key to frame while ${reply.length} bytes stream in ${(duration_ms / 1000).toFixed(1)} s: ${typing}`);
  console.log(`web: CPU time of the page's main thread meanwhile: ${cpu.toFixed(0)} ms`);
} finally {
  await browser.close();
  await server.remove();
}
