import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";

/** A loopback connection to the relay that a test can break. */
export async function layWire(relayUrl: string) {
  const links = new Set<{ near: Socket; far: Socket; streams: boolean }>();
  let down = false;
  const server = createServer((near) => {
    if (down) return void near.destroy();
    const link = { near, far: connect(Number(new URL(relayUrl).port), "127.0.0.1"), streams: false };
    links.add(link);
    near.on("data", (chunk) => (link.streams ||= /^GET \S+\/events /.test(chunk.toString())));
    near.pipe(link.far).pipe(near);
    near.on("error", () => link.far.destroy()).on("close", () => link.far.destroy());
    link.far.on("error", () => near.destroy()).on("close", () => links.delete(link));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const streams = () => [...links].filter((link) => link.streams);
  function cut() {
    down = true;
    for (const { near } of links) near.destroy();
  }
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    streamCount: () => streams().length,
    /** The open event streams stay open, and carry nothing more. */
    silenceStreams: () => streams().forEach(({ near, far }) => far.unpipe(near)),
    cut,
    mend: () => (down = false),
    [Symbol.dispose]() {
      cut();
      server.close();
    },
  };
}
