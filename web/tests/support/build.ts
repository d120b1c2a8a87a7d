import { execFileSync } from "node:child_process";
import path from "node:path";

export const root = path.resolve(import.meta.dirname, "../../..");
export const binary = path.join(root, "bin", "oar-for-web");

/** Builds the relay, with the client that is in dist. */
export default function build() {
  execFileSync("go", ["build", "-o", binary, "./cmd/oar"], { cwd: root, stdio: "inherit" });
}
