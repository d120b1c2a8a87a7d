// Renders public/icon.svg as the PNG icons that installing the page needs. The system rounds their corners.

import { chromium } from "@playwright/test";
import { readFile } from "node:fs/promises";
import { launchOptions } from "../tests/support/browser.ts";

const icon = await readFile("public/icon.svg", "utf8");
const browser = await chromium.launch(launchOptions);
for (const size of [192, 512]) {
  const page = await browser.newPage({ viewport: { width: size, height: size } });
  await page.setContent(`<body style="margin: 0">${icon.replace(/ rx="\d+"/, "")}`);
  await page.screenshot({ path: `public/icon-${size}.png` });
}
await browser.close();
