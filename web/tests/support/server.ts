import { Relay, unwrap, type NewConversation } from "@oar-relay/sdk";
import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, realpath, rm, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { binary } from "./build.ts";
import { findProgram } from "./programs.ts";

export type Environment = Record<string, string>;

const basicTools = ["bash", "cat", "env", "git", "ps", "sh", "sleep", "tail", "touch"];

/** The built relay on loopback, with a home of its own and nothing of this machine's environment. */
export class Server {
  readonly token = "a-token+with/odd=signs&";
  url = "http://127.0.0.1:0";
  client = new Relay();
  output = "";
  #child: ChildProcess | undefined;

  private constructor(readonly home: string) {}

  static async create(): Promise<Server> {
    const server = new Server(await realpath(await mkdtemp(path.join(tmpdir(), "oar-web-"))));
    await mkdir(server.programs);
    await mkdir(server.temp);
    for (const name of basicTools) {
      const program = findProgram(name);
      if (program) await symlink(program, path.join(server.programs, name));
    }
    return server;
  }

  /** The one folder on the relay's PATH, so that it finds no agent that this machine has. */
  get programs() {
    return path.join(this.home, ".programs");
  }

  /** Holds whatever the relay and its agents leave in their temporary folder. */
  get temp() {
    return path.join(this.home, ".tmp");
  }

  get link() {
    return `${this.url}/#token=${encodeURIComponent(this.token)}`;
  }

  /** A second start is on the same address and data as the first. */
  async start(environment: Environment = {}) {
    const env = { HOME: this.home, PATH: this.programs, OAR_TOKEN: this.token, OAR_ADDR: new URL(this.url).host, ...environment };
    const child = (this.#child = spawn(binary, ["serve"], {
      cwd: this.home,
      env: { SHELL: path.join(this.programs, "bash"), TMPDIR: this.temp, OAR_SHUTDOWN_GRACE: "1ms", ...env },
    }));
    this.output = "";
    this.url = await new Promise((resolve, reject) => {
      for (const stream of [child.stdout, child.stderr]) {
        stream.on("data", (chunk: Buffer) => {
          this.output += chunk.toString();
          const url = /listening on (\S+)\n/.exec(this.output)?.[1];
          if (url) resolve(url);
        });
      }
      child.on("error", reject).on("exit", () => reject(new Error(`The relay did not start:\n${this.output}`)));
    });
    this.client = new Relay({ url: this.url, token: this.token });
  }

  async stop() {
    const child = this.#child;
    this.#child = undefined;
    if (child?.kill("SIGTERM")) await once(child, "exit");
  }

  async remove() {
    await this.stop();
    await rm(this.home, { recursive: true, force: true, maxRetries: 5 });
  }

  /** Returns the id of a new conversation, by default with the demo agent. */
  async converse(options: Partial<NewConversation> = {}): Promise<string> {
    return (await this.client.createConversation({ provider: "demo", ...options })).id;
  }

  /** Sends a message, and waits until it is final or has a card. */
  async ask(id: string, text: string) {
    return this.client.wait(await this.client.send(id, text));
  }

  conversation(id: string) {
    return unwrap(this.client.api.GET("/v1/conversations/{id}", { params: { path: { id } } }));
  }

  async messages(id: string) {
    return (await unwrap(this.client.api.GET("/v1/conversations/{id}/messages", { params: { path: { id } } }))).items;
  }

  /** Adds finished turns, numbered from 1. */
  async fill(id: string, turns: number, text = (n: number) => `message ${n}`) {
    for (let n = 1; n <= turns; n++) {
      const sent = await this.client.send(id, text(n));
      if (n % 100 === 0 || n === turns) await this.client.wait(sent);
    }
  }
}
