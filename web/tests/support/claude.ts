import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { json } from "node:stream/consumers";
import { root } from "./build.ts";
import type { Environment } from "./server.ts";

export interface Step {
  /** Holds the answer back until then. */
  after?: Promise<unknown>;
  thinking?: string;
  text?: string;
  tool?: [name: string, input: object];
  /** Answers with this error status instead, from then on. */
  status?: number;
}

const pinnedCli = path.join(
  root,
  `scripts/tools/node_modules/@anthropic-ai/claude-code-${process.platform}-${process.arch}/claude`,
);

function answer(response: ServerResponse, model: string, id: number, { thinking, text, tool, status }: Step) {
  if (status) {
    response.writeHead(status, { "Content-Type": "application/json" });
    response.end(JSON.stringify({ type: "error", error: { type: "api_error", message: `The mock answers ${status}.` } }));
    return;
  }
  const emit = (type: string, fields = {}) => response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  let index = 0;
  const block = (content_block: object, delta: object) => {
    emit("content_block_start", { index, content_block });
    emit("content_block_delta", { index, delta });
    emit("content_block_stop", { index: index++ });
  };
  response.writeHead(200, { "Content-Type": "text/event-stream" });
  const usage = { input_tokens: 2400, output_tokens: 0 };
  emit("message_start", { message: { id: `msg_${id}`, type: "message", role: "assistant", model, content: [], usage } });
  if (thinking) block({ type: "thinking", thinking: "", signature: "mock" }, { type: "thinking_delta", thinking });
  if (text) block({ type: "text", text: "" }, { type: "text_delta", text });
  if (tool) {
    const [name, input] = tool;
    block(
      { type: "tool_use", id: `toolu_${id}`, name, input: {} },
      { type: "input_json_delta", partial_json: JSON.stringify(input) },
    );
  }
  emit("message_delta", { delta: { stop_reason: tool ? "tool_use" : "end_turn" }, usage: { output_tokens: 160 } });
  emit("message_stop");
  response.end();
}

/** Serves a scripted model on loopback. Its environment points the pinned Claude Code CLI at it, with dummy keys. */
export async function startModel() {
  const script: Step[] = [];
  /** The scripts of subagents, by their prompts. */
  const subagents = new Map<string, Step[]>();
  const models: string[] = [];
  let requests = 0;
  const server = createServer((request, response) => {
    if (!/\/v1\/messages(\?|$)/.test(request.url ?? "")) return void response.writeHead(404).end();
    void json(request).then(async (body) => {
      const { model, tools, messages } = body as { model: string; tools?: unknown[]; messages: unknown[] };
      const own = [...subagents].find(([prompt]) => JSON.stringify(messages[0]).includes(prompt))?.[1];
      // A request without tools is the CLI's own errand, and not a part of the turn.
      const step = script[0]?.status ? script[0] : tools?.length ? (own ?? script).shift() : undefined;
      if (tools?.length) models.push(model);
      await step?.after;
      answer(response, model, ++requests, step ?? { text: "Done." });
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const environment: Environment = {
    OAR_CLAUDE_PATH: pinnedCli,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    ANTHROPIC_API_KEY: "dummy",
    ANTHROPIC_BASE_URL: url,
    DEEPSEEK_API_KEY: "dummy",
    DEEPSEEK_BASE_URL: url,
  };
  return { script, subagents, models, environment, close: () => server.close().closeAllConnections() };
}

/** A promise that the test fulfils when it likes. */
export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { opened, open };
}

export function makeRepository(folder: string, files: Record<string, string>): string {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    writeFileSync(path.join(folder, name), text);
  }
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" };
  const git = (...args: string[]) => execFileSync("git", args, { cwd: folder, env });
  git("init", "--quiet", "--initial-branch=main");
  git("add", ".");
  git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message=Begin");
  return folder;
}
