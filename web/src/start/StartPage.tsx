import { newKey, type Mode, type NewConversation } from "@oar-relay/sdk";
import { useSignal } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { navigate } from "wouter-preact/use-browser-location";
import { modes, optionsOf } from "../conversation/choices";
import { Composer } from "../conversation/Composer";
import { Page } from "../shell/Page";
import { post } from "../state/outbox";
import { findProvider, loadProviders, providers } from "../state/providers";
import { relay } from "../state/relay";
import { keep, load } from "../state/storage";
import { usePolled } from "../state/usePolled";
import { ModelInput, Segments } from "../ui/fields";
import { Examples } from "./Examples";
import { ProviderPicker } from "./ProviderPicker";
import { WorkspacePicker, type Place } from "./WorkspacePicker";

/** What was picked. The next conversation starts from the same. */
interface Setup {
  provider?: string;
  pool?: string;
  place: Place;
  mode: Mode;
  models: Record<string, string>;
}

const defaults: Setup = { place: { kind: "new", path: "", ref: "" }, mode: "agent", models: {} };

function workspaceOf({ kind, path, ref }: Place): Partial<NewConversation> {
  if (kind === "new") return {};
  if (!path.trim()) throw new Error(kind === "repo" ? "Name the repository first." : "Choose a folder first.");
  return kind === "repo" ? { repo: path.trim(), ref: ref.trim() || undefined } : { workspace: path.trim() };
}

export function StartPage() {
  const { error } = usePolled(loadProviders, 10_000);
  const setup = useSignal({ ...defaults, ...(load("setup") as Partial<Setup> | undefined) });
  function change(part: Partial<Setup>) {
    setup.value = { ...setup.value, ...part };
    keep("setup", setup.value);
  }

  const { place, mode, models } = setup.value;
  const ready = providers.value?.filter((provider) => provider.ready) ?? [];
  // The choice holds for one that is not ready too: after a refused key, only a turn that succeeds makes it ready.
  const provider = findProvider(setup.value.provider) ?? ready[0];
  const pools = provider?.pools.filter((report) => report.ready === provider.ready).map((report) => report.pool) ?? [];
  // A path means something in one pool only. A new folder can be wherever there is room.
  const pool = place.kind === "new" ? undefined : (pools.find((name) => name === setup.value.pool) ?? pools[0]);

  // A second try with the same choices finds the conversation that the first may have made.
  const keys = useMemo(() => new Map<string, string>(), []);
  async function start(text: string) {
    if (!provider) throw new Error(error.value || "No provider is ready.");
    const model = setup.value.models[provider.id] || undefined;
    const body = { provider: provider.id, mode, model, pool, ...workspaceOf(place) };
    const key = keys.get(JSON.stringify(body)) ?? newKey();
    keys.set(JSON.stringify(body), key);
    const { id } = await relay.createConversation(body, { key, retries: 2 });
    if (provider.id !== "demo") change({ provider: provider.id }); // or a refused key would silently switch to another agent
    post({ conversation: id, text });
    navigate(`/c/${id}`);
  }

  // With no agent installed there is little to set up, so the examples come first.
  const examples = provider?.id === "demo" && <Examples onPick={start} />;
  return (
    <Page title="New conversation">
      <div class="scroller">
        <div class="start">
          <h2>What shall we work on?</h2>
          <Composer id="new" placeholder="Describe a task" label="Send" onSend={start} />
          {ready.length <= 1 && examples}
          <div class="setup">
            <b>Provider</b>
            {providers.value ? (
              <ProviderPicker providers={providers.value} chosen={provider} onChoose={(id) => change({ provider: id })} />
            ) : (
              <small>{error.value || "Asking the workers…"}</small>
            )}
            <b>Workspace</b>
            <WorkspacePicker place={place} pool={pool} onChange={(place) => change({ place })} />
            {pool && pools.length > 1 && (
              <>
                <label for="pool">Pool</label>
                <select id="pool" value={pool} onChange={(event) => change({ pool: event.currentTarget.value })}>
                  {pools.map((name) => (
                    <option key={name}>{name}</option>
                  ))}
                </select>
              </>
            )}
            <b>Mode</b>
            <div class="stack tight">
              <Segments label="Mode" value={mode} options={optionsOf(modes)} onChange={(mode) => change({ mode })} />
              <small>{modes[mode].hint}</small>
            </div>
            {provider && provider.id !== "demo" && (
              <>
                <label for="model">Model</label>
                <ModelInput
                  key={provider.id}
                  id="model"
                  value={models[provider.id] ?? ""}
                  models={provider.models}
                  onChange={(model) => change({ models: { ...models, [provider.id]: model } })}
                />
              </>
            )}
          </div>
          {ready.length > 1 && examples}
        </div>
      </div>
    </Page>
  );
}
