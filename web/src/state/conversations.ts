import { unwrap, type Conversation } from "@oar-relay/sdk";
import { computed, signal } from "@preact/signals";
import { recheckAfterTurn } from "./providers";
import { api, inTime, relay } from "./relay";
import { keepInSync, type StreamOptions } from "./sync";

/** Undefined until the list has been fetched. */
export const conversationsById = signal<ReadonlyMap<string, Conversation>>();

/** The most recently active first. */
export const conversations = computed(() =>
  [...(conversationsById.value?.values() ?? [])].sort((a, b) => Date.parse(b.updated_at) - Date.parse(a.updated_at)),
);

export function titleOf(conversation: Conversation | undefined): string {
  return conversation?.title || "Untitled";
}

async function fetchAll(signal: AbortSignal) {
  const all = new Map<string, Conversation>();
  let cursor: string | undefined;
  do {
    const page = await unwrap(
      api.GET("/v1/conversations", { params: { query: { limit: 500, cursor } }, signal: inTime(signal) }),
    );
    for (const conversation of page.items) all.set(conversation.id, conversation);
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
  conversationsById.value = all;
}

/** A busy relay changes many conversations a second, so changes are shown in batches. */
async function stream({ signal, onState }: StreamOptions) {
  let changed: Map<string, Conversation> | undefined;
  const show = () => {
    if (changed && !signal.aborted) conversationsById.value = changed;
    changed = undefined;
  };
  for await (const { event, data } of relay.followList({ signal, onState })) {
    if (event === "reset") {
      changed = undefined;
      await fetchAll(signal);
      continue;
    }
    if (!changed) setTimeout(show, 50);
    changed ??= new Map(conversationsById.value);
    if (event === "conversation" && data.totals.turns > (changed.get(data.id)?.totals.turns ?? 0)) recheckAfterTurn(data);
    if (event === "deleted") changed.delete(data.id);
    else changed.set(data.id, data);
  }
}

export function syncConversations(): () => void {
  return keepInSync({ fetch: fetchAll, stream });
}
