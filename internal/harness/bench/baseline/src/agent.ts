import type { Events } from "./events.js";

export interface Message {
  id: string;
  conversation: string;
  text: string;
}

/** Plays a turn as OAR's demo agent does: "/stream 100 20ms" streams the time, and anything else is echoed. */
export async function play(events: Events, message: Message): Promise<void> {
  const script = /^\/stream (\d+) (\d+)ms/.exec(message.text);
  const reply = script ? await stream(events, message, Number(script[1]), Number(script[2])) : `echo: ${message.text}`;
  await events.emit(message.conversation, "message", { id: message.id, state: "done", reply });
}

function stream(events: Events, message: Message, chunks: number, gap: number): Promise<string> {
  return new Promise((resolve, reject) => {
    let reply = "";
    const say = () => {
      const text = `${Math.round((performance.timeOrigin + performance.now()) * 1000)}000 `;
      events
        .emit(message.conversation, "delta", { message_id: message.id, attempt: 1, offset: reply.length, text })
        .catch(reject);
      reply += text;
      if (--chunks > 0) return;
      clearInterval(timer);
      resolve(reply);
    };
    const timer = setInterval(say, gap);
    say();
  });
}
