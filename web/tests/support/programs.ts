import { existsSync } from "node:fs";
import path from "node:path";

/** Takes a name to look for on the PATH, or a whole path. */
export function findProgram(name: string): string | undefined {
  return process.env.PATH?.split(path.delimiter)
    .map((folder) => path.resolve(folder, name))
    .find(existsSync);
}
