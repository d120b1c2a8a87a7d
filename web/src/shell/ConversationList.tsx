import type { Conversation } from "@oar-relay/sdk";
import { useSignal } from "@preact/signals";
import { CircleAlert, CirclePause, LoaderCircle, MessageCircleQuestion, Search } from "lucide-preact";
import { conversations, conversationsById, titleOf } from "../state/conversations";
import { findProvider } from "../state/providers";
import { Button } from "../ui/Button";
import { NavLink } from "../ui/NavLink";
import { Age } from "../ui/time";

const pageSize = 60;

function Mark({ conversation: { waiting, busy, last_turn, paused } }: { conversation: Conversation }) {
  if (waiting) return <MessageCircleQuestion class="attention" role="img" aria-label="Needs your answer" />;
  if (busy) return <LoaderCircle class="spin good" role="img" aria-label="Busy" />;
  if (last_turn === "failed") return <CircleAlert class="error" role="img" aria-label="Failed" />;
  return paused ? <CirclePause class="muted" role="img" aria-label="Paused" /> : null;
}

function Item({ conversation }: { conversation: Conversation }) {
  const { id, provider, queued, updated_at } = conversation;
  return (
    <li>
      <NavLink href={`/c/${id}`}>
        <span class="conversation-name">
          <span class="clip">{titleOf(conversation)}</span>
          <small class="clip">
            {findProvider(provider)?.title ?? provider} · <Age of={updated_at} />
            {queued > 0 && ` · ${queued} queued`}
          </small>
        </span>
        <Mark conversation={conversation} />
      </NavLink>
    </li>
  );
}

function matches({ title, provider, workspace, repo, labels = {} }: Conversation, filter: string): boolean {
  const text = [title, provider, repo ?? workspace, ...Object.entries(labels).map((label) => label.join("="))].join("\n");
  return text.toLowerCase().includes(filter.trim().toLowerCase());
}

export function ConversationList() {
  const filter = useSignal("");
  const shown = useSignal(pageSize);
  const found = conversations.value.filter((conversation) => matches(conversation, filter.value));
  return (
    <>
      <label class="filter">
        <Search />
        <input
          type="search"
          aria-label="Filter conversations"
          placeholder="Filter"
          value={filter}
          onInput={(event) => (filter.value = event.currentTarget.value)}
        />
      </label>
      <div class="conversation-list">
        <ul>
          {found.slice(0, shown.value).map((conversation) => (
            <Item key={conversation.id} conversation={conversation} />
          ))}
        </ul>
        {found.length > shown.value && (
          <Button look="quiet" small action={() => (shown.value += pageSize)}>
            Show more
          </Button>
        )}
        {found.length === 0 && conversationsById.value && <p>{filter.value ? "Nothing matches." : "No conversations yet."}</p>}
      </div>
    </>
  );
}
