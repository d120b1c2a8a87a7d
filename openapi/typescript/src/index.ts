export { RelayError, unwrap } from "./error.js";
export type { ConnectionState, ConversationEvent, FollowOptions, ListEvent } from "./events.js";
export { Relay, newKey, type RelayOptions, type SendOptions } from "./relay.js";
export { Reply } from "./reply.js";
export type * from "./schema.js";
