import type { Conversation, Delivery, Message } from "@oar-relay/sdk";
import { useSignal } from "@preact/signals";
import { useEffect, useLayoutEffect, useMemo } from "preact/hooks";
import { Link } from "wouter-preact";
import { Page } from "../shell/Page";
import { conversationsById, titleOf } from "../state/conversations";
import { onDelivered, post } from "../state/outbox";
import { findProvider } from "../state/providers";
import { keepInSync } from "../state/sync";
import { Thread } from "../state/thread";
import { Transcript } from "../transcript/Transcript";
import { useFollow } from "../transcript/useFollow";
import { lastSegment } from "../ui/format";
import { Banners } from "./Banners";
import { modes } from "./choices";
import { Composer } from "./Composer";
import { ConversationItems } from "./ConversationItems";
import { OptionsDialog } from "./OptionsDialog";
import { RenameDialog } from "./RenameDialog";
import { Tasks } from "./Tasks";

function useThread(id: string): Thread {
  const thread = useMemo(() => new Thread(id), [id]);
  useLayoutEffect(() => {
    const stop = keepInSync(thread);
    const unwatch = thread.gone.subscribe((gone) => gone && stop());
    return () => {
      unwatch();
      stop();
    };
  }, [thread]);
  useEffect(() => {
    const show = (message: Message) => message.conversation_id === thread.id && thread.add(message);
    onDelivered.add(show);
    return () => onDelivered.delete(show);
  }, [thread]);
  return thread;
}

/** `send_mode` says what the delivery auto would do, so another default has a word of its own. */
function sendLabel(conversation: Conversation | undefined): string {
  if (!conversation || conversation.send_mode === "send") return "Send";
  const auto = conversation.send_mode === "steer" ? "Steer" : "Queue";
  return { auto, queue: "Queue", interrupt: "Interrupt", reject: "Send" }[conversation.delivery];
}

function describe({ provider, model, mode, repo, workspace, branch }: Conversation): string {
  const place = repo ?? workspace;
  return [findProvider(provider)?.title ?? provider, model, modes[mode].label, place && lastSegment(place), branch]
    .filter(Boolean)
    .join(" · ");
}

function Gone() {
  return (
    <Page title="No such conversation">
      <div class="empty">
        <p>This conversation was deleted, or the address is wrong.</p>
        <Link href="/" class="button">
          Start a new one
        </Link>
      </div>
    </Page>
  );
}

export function ConversationPage({ id }: { id: string }) {
  const thread = useThread(id);
  const follow = useFollow();
  const dialog = useSignal<"rename" | "options">();
  if (thread.gone.value) return <Gone />;

  const conversation = thread.conversation.value ?? conversationsById.value?.get(id);
  const closeDialog = () => (dialog.value = undefined);
  function send(text: string, delivery?: Delivery) {
    post({ conversation: id, text, delivery });
    follow.toEnd();
  }
  return (
    <Page
      title={conversation ? titleOf(conversation) : "Conversation"}
      subtitle={conversation && describe(conversation)}
      menu={conversation && <ConversationItems conversation={conversation} open={(name) => (dialog.value = name)} />}
    >
      <Transcript thread={thread} follow={follow} />
      <div class="dock">
        {conversation && <Banners conversation={conversation} />}
        {conversation && <Tasks conversation={conversation} />}
        <Composer
          id={id}
          placeholder="Message the agent"
          label={sendLabel(conversation)}
          offersDeliveries={conversation && conversation.send_mode !== "send"}
          onSend={send}
        />
      </div>
      {conversation && dialog.value === "rename" && <RenameDialog conversation={conversation} onClose={closeDialog} />}
      {conversation && dialog.value === "options" && <OptionsDialog conversation={conversation} onClose={closeDialog} />}
    </Page>
  );
}
