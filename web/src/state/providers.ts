import { unwrap, type Conversation, type FixRequest, type Provider } from "@oar-relay/sdk";
import { signal } from "@preact/signals";
import { api } from "./relay";
import { keep, load } from "./storage";

/** Turns that end within this time share one request. */
const recheckMs = 1000;

/** A worker can take seconds to check its agents, so the list of the last visit stands in until then. */
export const providers = signal(load("providers") as Provider[] | undefined);

export async function loadProviders() {
  providers.value = (await unwrap(api.GET("/v1/providers"))).items;
  keep("providers", providers.value);
}

export function findProvider(id: string | undefined): Provider | undefined {
  return providers.value?.find((provider) => provider.id === id);
}

let recheck: number | undefined;

/** A turn that the account refuses makes its provider not ready, and one that succeeds makes it ready again. */
export function recheckAfterTurn({ provider, last_turn }: Conversation) {
  if (recheck || last_turn !== (findProvider(provider)?.ready ? "failed" : "done")) return;
  recheck = setTimeout(() => {
    recheck = undefined;
    loadProviders().catch(() => undefined); // the next poll tries again
  }, recheckMs);
}

export async function startFix(provider: string, body: FixRequest) {
  await unwrap(api.POST("/v1/providers/{provider}/fix", { params: { path: { provider } }, body }));
  await loadProviders();
}
