import { unwrap, type FixRequest, type Provider } from "@oar-relay/sdk";
import { signal } from "@preact/signals";
import { api } from "./relay";
import { keep, load } from "./storage";

/** A worker can take seconds to check its agents, so the list of the last visit stands in until then. */
export const providers = signal(load("providers") as Provider[] | undefined);

export async function loadProviders() {
  providers.value = (await unwrap(api.GET("/v1/providers"))).items;
  keep("providers", providers.value);
}

export function findProvider(id: string | undefined): Provider | undefined {
  return providers.value?.find((provider) => provider.id === id);
}

export async function startFix(provider: string, body: FixRequest) {
  await unwrap(api.POST("/v1/providers/{provider}/fix", { params: { path: { provider } }, body }));
  await loadProviders();
}
