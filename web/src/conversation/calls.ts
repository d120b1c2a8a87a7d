import { unwrap, type Conversation, type ConversationChange } from "@oar-relay/sdk";
import { api } from "../state/relay";

export function update({ id }: Conversation, body: ConversationChange) {
  return unwrap(api.PATCH("/v1/conversations/{id}", { params: { path: { id } }, body }));
}
