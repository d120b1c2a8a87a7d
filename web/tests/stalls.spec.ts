import { once } from "node:events";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { expect, test } from "./support/fixtures.ts";

const pinnedCopilot = path.resolve(
  import.meta.dirname,
  `../../scripts/tools/node_modules/@github/copilot-${process.platform}-${process.arch}/copilot`,
);

test("a frozen Copilot CLI is reported as not answering", async ({ page, chat, server }) => {
  const model = createServer().listen(0, "127.0.0.1"); // it never answers
  await once(model, "listening");
  const asked = once(model, "request");
  const workspace = path.join(server.home, "project");
  await mkdir(workspace);
  await writeFile(path.join(server.programs, "copilot"), '#!/bin/sh\necho $$ >pid\nexec "$PINNED" "$@"\n', { mode: 0o700 });
  await server.stop();
  await server.start({
    PINNED: pinnedCopilot,
    OPENAI_BASE_URL: `http://127.0.0.1:${(model.address() as AddressInfo).port}/v1`,
    OPENAI_API_KEY: "dummy",
    OPENAI_MODEL: "mock",
    OAR_TURN_STALL_IDLE: "8s",
    OAR_TURN_STALL_MODEL: "10m",
  });

  await chat.begin({ provider: "openai", workspace });
  await chat.send("hello");
  await asked;
  process.kill(Number(await readFile(path.join(workspace, "pid"), "utf8")), "SIGSTOP");
  await expect(
    page.getByText(
      /the Copilot runtime stopped answering \(nothing for \d+s, no reply when asked\), so the relay ended the turn\./,
    ),
  ).toBeVisible();
  model.close().closeAllConnections();
});

/** Stands in for a Grok CLI that is signed in and never ends a turn. */
const stalledGrok = `#!/bin/sh
while read -r request; do
  case $request in *session/prompt* | *session/cancel*) continue ;; esac
  id=\${request#*'"id":'}
  echo '{"jsonrpc":"2.0","id":'"\${id%%[,\\}]*}"',"result":{"protocolVersion":1,"agentInfo":{"version":"1.0.41"},"sessionId":"s","authMethods":[{"id":"cached_token","name":"Login"}]}}'
done
`;

test.describe("with a short ceiling", () => {
  test.use({ environment: { OAR_MAX_TURN_DURATION: "3s", OAR_JANITOR_INTERVAL: "1s" } });

  test("a Grok turn that reaches its ceiling says so", async ({ page, chat, server }) => {
    await writeFile(path.join(server.programs, "grok"), stalledGrok, { mode: 0o700 });
    await chat.begin({ provider: "grok" });
    await chat.send("hello");
    await expect(
      page.getByText(
        "System note: the Grok turn stalled and was stopped (grok turn exceeded the 0.05-minute turn ceiling). Send a new message to retry.",
      ),
    ).toBeVisible();
  });
});
