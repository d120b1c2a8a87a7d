import type { Reporter, TestCase, TestResult } from "@playwright/test/reporter";

export default class NoSkips implements Reporter {
  #skipped = false;

  onTestEnd(_: TestCase, result: TestResult) {
    this.#skipped ||= result.status === "skipped";
  }

  onEnd() {
    if (this.#skipped) console.error("A skipped test counts as a failure.");
    return Promise.resolve(this.#skipped ? { status: "failed" as const } : undefined);
  }
}
