import { unwrap, type Conversation } from "@oar-relay/sdk";
import { CirclePause, CirclePlay, Pencil, SlidersHorizontal, Trash2 } from "lucide-preact";
import { navigate } from "wouter-preact/use-browser-location";
import { titleOf } from "../state/conversations";
import { api } from "../state/relay";
import { keep } from "../state/storage";
import { toast } from "../state/toasts";
import { confirm } from "../ui/confirm";
import { MenuItem } from "../ui/Menu";
import { update } from "./calls";

async function kill({ id }: Conversation) {
  const agreed = await confirm({
    title: "Kill this session?",
    detail: "This ends the agent and every process it started, and fails a running turn. The history stays.",
    yes: "Kill session",
  });
  if (!agreed) return;
  await unwrap(api.POST("/v1/conversations/{id}/kill", { params: { path: { id } } }));
  toast("Session killed. The next message starts a new agent.");
}

async function remove(conversation: Conversation) {
  const { id } = conversation;
  const agreed = await confirm({
    title: `Delete “${titleOf(conversation)}”?`,
    detail: "Its transcript and its queue are deleted for good. Work that exists nowhere else stays on the worker.",
    yes: "Delete",
  });
  if (!agreed) return;
  await unwrap(api.DELETE("/v1/conversations/{id}", { params: { path: { id } } }));
  keep(`draft:${id}`, undefined);
  navigate("/", { replace: true });
}

interface Props {
  conversation: Conversation;
  open: (dialog: "rename" | "options") => void;
}

/** The part of the ⋯ menu that concerns one conversation. */
export function ConversationItems({ conversation, open }: Props) {
  const { paused } = conversation;
  return (
    <>
      <hr />
      <MenuItem icon={SlidersHorizontal} action={() => open("options")}>
        Conversation options
      </MenuItem>
      <MenuItem icon={paused ? CirclePlay : CirclePause} action={() => update(conversation, { paused: !paused })}>
        {paused ? "Resume conversation" : "Pause conversation"}
      </MenuItem>
      <MenuItem icon={Pencil} action={() => open("rename")}>
        Rename
      </MenuItem>
      <hr />
      <MenuItem action={() => kill(conversation)}>
        <span class="emoji">☠️</span> Kill session
      </MenuItem>
      <MenuItem icon={Trash2} action={() => remove(conversation)}>
        Delete conversation
      </MenuItem>
    </>
  );
}
