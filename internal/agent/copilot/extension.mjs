// The CLI speaks JSON-RPC with an extension over its standard streams. This one hands both to the
// worker, which listens on the socket that the file beside this one names.
import { readFileSync } from "node:fs";
import { connect } from "node:net";

const worker = connect(readFileSync(new URL("socket", import.meta.url), "utf8"));
worker.on("close", () => process.exit());
process.stdin.pipe(worker).pipe(process.stdout);
