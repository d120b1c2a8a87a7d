import type { FixRequest, FixRun, PoolReport, Provider } from "@oar-relay/sdk";
import { CircleAlert, CircleCheck, LoaderCircle } from "lucide-preact";
import { findProvider, startFix } from "../state/providers";
import { Button } from "../ui/Button";
import { confirm } from "../ui/confirm";
import { CopyButton } from "../ui/CopyButton";
import { ExternalLink } from "../ui/ExternalLink";

/** Installs a provider or signs it in. Returns false if the user thought better of it. */
export async function fixProvider(id: string, fix: FixRequest["fix"], pool: string | undefined): Promise<boolean> {
  const agreed =
    fix !== "install" ||
    (await confirm({
      title: `Install the ${findProvider(id)?.title ?? id} CLI?`,
      detail: "This downloads the vendor's npm package into the worker's data folder.",
      yes: "Install",
      look: "primary",
    }));
  if (agreed) await startFix(id, { fix, pool, confirm: true });
  return agreed;
}

const marks = {
  running: <LoaderCircle class="spin good" />,
  done: <CircleCheck class="good" />,
  failed: <CircleAlert class="error" />,
};

const headlines = {
  install: { running: "Installing…", done: "Installed.", failed: "The installation failed." },
  sign_in: { running: "Signing in…", done: "Signed in.", failed: "The sign-in failed." },
};

function Run({ run: { fix, state, text, url, code } }: { run: FixRun }) {
  return (
    <div class="stack tight" role="status">
      <p class="note">
        {marks[state]} {headlines[fix][state]}
      </p>
      {text && <p class="plain muted">{text}</p>}
      {state === "running" && url && (
        <div class="actions">
          <ExternalLink href={url} class="button primary">
            Open the sign-in page
          </ExternalLink>
          {code && <code>{code}</code>}
          {code && <CopyButton text={code} label="Copy the code" />}
        </div>
      )}
    </div>
  );
}

export function Fix({ provider, report: { fix, fix_run: run, pool } }: { provider: Provider; report: PoolReport }) {
  return (
    <>
      {run && <Run run={run} />}
      {fix && run?.state !== "running" && (
        <div class="actions">
          <Button look="primary" action={() => fixProvider(provider.id, fix, pool)}>
            {fix === "install" ? `Install ${provider.title} CLI` : `Sign in to ${provider.title}`}
          </Button>
        </div>
      )}
    </>
  );
}
