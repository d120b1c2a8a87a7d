import { unwrap } from "@oar-relay/sdk";
import { effect, signal } from "@preact/signals";
import { api, explain, hasStatus, signedIn } from "./relay";
import { keep, load } from "./storage";

export const signInError = signal("");

export async function signIn(token: string) {
  signInError.value = "";
  try {
    await unwrap(api.POST("/v1/session", { body: { token } }));
    signedIn.value = true;
  } catch (error) {
    signInError.value = explain(error);
    await askRelay();
  }
}

export async function signOut() {
  await unwrap(api.DELETE("/v1/session"));
  localStorage.clear();
  location.replace("/");
}

async function askRelay() {
  try {
    await unwrap(api.GET("/v1/queue"));
    signedIn.value = true;
  } catch (error) {
    signedIn.value = !hasStatus(error, 401) && load("signed-in") === true;
  }
}

/** Takes the token out of the address before anything else can happen. */
function signInByLink(): boolean {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return false;
  history.replaceState(null, "", location.pathname);
  void signIn(token);
  return true;
}

export function startSession() {
  effect(() => {
    if (signedIn.value !== undefined) keep("signed-in", signedIn.value || undefined);
  });
  addEventListener("hashchange", signInByLink);
  if (signInByLink()) return;
  // The cookie is hidden from scripts. Going by the last visit saves a round trip, and works offline.
  if (load("signed-in")) signedIn.value = true;
  else void askRelay();
}
