import { unwrap, type FailureAction, type Failure } from "@oar-relay/sdk";
import { Check, CircleAlert } from "lucide-preact";
import { Link } from "wouter-preact";
import { navigate } from "wouter-preact/use-browser-location";
import { fixProvider } from "../settings/Fix";
import type { Entry } from "../state/entry";
import { api } from "../state/relay";
import type { Thread } from "../state/thread";
import { Button } from "../ui/Button";
import { ExternalLink } from "../ui/ExternalLink";
import { Prose } from "../ui/Prose";
import { retry } from "./Wait";

interface Props {
  thread: Thread;
  entry: Entry;
}

function ResendButton({ entry, label }: { entry: Entry; label: string }) {
  const resent = !!entry.message.value.resent_as;
  const resend = () => unwrap(api.POST("/v1/conversations/{id}/messages/{message}/resend", { params: entry.params }));
  return (
    <Button small icon={resent ? Check : undefined} disabled={resent} action={resend}>
      {resent ? "Resent" : label}
    </Button>
  );
}

function ActionButton({ thread, entry, action: { kind, label, url } }: Props & { action: FailureAction }) {
  const { provider = "", pool } = thread.conversation.value ?? {};
  const settings = `/settings/providers/${provider}`;
  switch (kind) {
    case "resend":
      return <ResendButton entry={entry} label={label} />;
    case "retry":
      return (
        <Button small action={() => retry(entry)}>
          {label}
        </Button>
      );
    case "settings":
      return (
        <Link href={settings} class="button small">
          {label}
        </Link>
      );
    case "top_up":
      return (
        <ExternalLink href={url} class="button small">
          {label}
        </ExternalLink>
      );
    case "install":
    case "sign_in":
      return (
        <Button small action={async () => (await fixProvider(provider, kind, pool)) && navigate(settings)}>
          {label}
        </Button>
      );
  }
}

export function FailureNote({ thread, entry, failure: { note, actions } }: Props & { failure: Failure }) {
  // Most notes advise sending the message again, so each has a button for that.
  const sendsAgain = entry.message.value.continuation || actions.some(({ kind }) => kind === "resend" || kind === "retry");
  return (
    <div class="panel failure">
      <CircleAlert class="error" />
      <div class="stack">
        {note.split("\n\n").map((paragraph) => (
          <p class="plain">
            <Prose text={paragraph} />
          </p>
        ))}
        <div class="actions">
          {actions.map((action) => (
            <ActionButton key={action.kind} thread={thread} entry={entry} action={action} />
          ))}
          {!sendsAgain && <ResendButton entry={entry} label="Resend" />}
        </div>
      </div>
    </div>
  );
}
