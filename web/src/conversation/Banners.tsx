import { unwrap, type Conversation } from "@oar-relay/sdk";
import { useSignal } from "@preact/signals";
import { CirclePause, FolderSync } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { Link } from "wouter-preact";
import { pauseRelay } from "../shell/RelayItems";
import { conversations, conversationsById, titleOf } from "../state/conversations";
import { api } from "../state/relay";
import { Button } from "../ui/Button";
import { update } from "./calls";

function Paused({ conversation }: { conversation: Conversation }) {
  const { paused, paused_by, last_turn, parked } = conversation;
  if (!paused && parked?.reason !== "relay_paused") return null;
  const why = paused_by && last_turn === "failed" ? " because a turn failed" : "";
  return (
    <div class="banner">
      <CirclePause />
      <span>{paused ? `This conversation is paused${why}.` : "The relay is paused."}</span>
      <Button small action={() => (paused ? update(conversation, { paused: false }) : pauseRelay(false))}>
        Resume
      </Button>
    </div>
  );
}

/** No event says who shares the folder, so this asks whenever the set of busy conversations changes. */
function SharedFolder({ id }: { id: string }) {
  const sharers = useSignal<string[]>([]);
  const busy = conversations.value.filter((other) => other.busy).map((other) => other.id);
  const situation = busy.length > 1 && busy.includes(id) ? busy.sort().join() : "";
  useEffect(() => {
    if (!situation) return;
    const timer = setTimeout(() => {
      unwrap(api.GET("/v1/conversations/{id}", { params: { path: { id } } })).then(
        (conversation) => (sharers.value = conversation.shares_folder_with ?? []),
        () => undefined, // the header already shows that the relay is out of reach
      );
    }, 500);
    return () => clearTimeout(timer);
  }, [id, situation, sharers]);
  const other = situation && sharers.value.find((sharer) => busy.includes(sharer));
  if (!other) return null;
  return (
    <div class="banner">
      <FolderSync />
      <span>
        <Link href={`/c/${other}`}>{titleOf(conversationsById.value?.get(other))}</Link> is working in the same folder.
      </span>
    </div>
  );
}

export function Banners({ conversation }: { conversation: Conversation }) {
  return (
    <>
      <Paused conversation={conversation} />
      {conversation.busy && <SharedFolder id={conversation.id} />}
    </>
  );
}
