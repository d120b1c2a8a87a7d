import { unwrap, type FixRequest, type Provider } from "@oar-relay/sdk";
import { signal } from "@preact/signals";
import { api } from "./relay";

/** Undefined until they have been fetched. */
export const providers = signal<Provider[]>();

export async function loadProviders() {
  providers.value = (await unwrap(api.GET("/v1/providers"))).items;
}

export function findProvider(id: string | undefined): Provider | undefined {
  return providers.value?.find((provider) => provider.id === id);
}

export async function startFix(provider: string, body: FixRequest) {
  await unwrap(api.POST("/v1/providers/{provider}/fix", { params: { path: { provider } }, body }));
  await loadProviders();
}
