import type { Delta, Message } from "./schema.js";

/**
 * A message's reply as it streams. Make a new one from each `message` event, and apply the deltas in between.
 * Offsets count bytes of UTF-8, so it keeps count, and a delta costs only what it adds or takes away.
 */
export class Reply {
  #id: string | undefined;
  #text: string;
  #bytes: number;
  #attempt: number;

  constructor({ id, reply, attempt }: Pick<Message, "reply" | "attempt"> & { id?: string } = { reply: "", attempt: 0 }) {
    this.#id = id;
    this.#text = reply;
    this.#bytes = byteLength(reply);
    this.#attempt = attempt;
  }

  get text(): string {
    return this.#text;
  }

  /**
   * Returns false, and changes nothing, if text is missing before the delta: fetch the message again.
   * It ignores a delta of an earlier attempt, or of another message such as a continuation that ran first.
   */
  apply({ message_id, attempt, offset, text }: Pick<Delta, "attempt" | "offset" | "text"> & { message_id?: string }): boolean {
    if (attempt < this.#attempt || (this.#id && message_id && message_id !== this.#id)) return true;
    if (offset > (attempt === this.#attempt ? this.#bytes : 0)) return false;
    this.#text = this.#text.slice(0, this.indexAt(offset)) + text;
    this.#bytes = offset + byteLength(text);
    this.#attempt = attempt;
    return true;
  }

  /** Turns an offset in bytes, such as an activity's, into an index into `text`. */
  indexAt(offset: number): number {
    if (offset <= 0) return 0;
    let index = this.#text.length;
    for (let bytes = this.#bytes; bytes > offset;) bytes -= width(this.#text.charCodeAt(--index));
    return index;
  }
}

function byteLength(text: string): number {
  let bytes = 0;
  for (let i = 0; i < text.length; i++) bytes += width(text.charCodeAt(i));
  return bytes;
}

/** The bytes of UTF-8 for a unit of UTF-16. Each half of a surrogate pair stands for two of four. */
function width(unit: number): number {
  if (unit < 0x80) return 1;
  return unit < 0x800 || (unit >= 0xd800 && unit < 0xe000) ? 2 : 3;
}
