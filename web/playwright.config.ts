import { defineConfig } from "@playwright/test";
import { desktop, launchOptions } from "./tests/support/browser.ts";

export default defineConfig({
  testDir: "tests",
  outputDir: "test-results/runs",
  globalSetup: "./tests/support/build.ts",
  workers: 1,
  forbidOnly: true,
  // Generous, as a loaded machine must pass too. No test waits for these to run out.
  timeout: 240_000,
  expect: { timeout: 45_000 },
  reporter: [["list"], ["./tests/support/no-skips.ts"]],
  use: { ...desktop, launchOptions, actionTimeout: 45_000, reducedMotion: "reduce", screenshot: "only-on-failure" },
});
