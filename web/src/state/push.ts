import { unwrap } from "@oar-relay/sdk";
import { signal } from "@preact/signals";
import { api } from "./relay";
import { keep, load } from "./storage";

export const canPush = "serviceWorker" in navigator && "PushManager" in window;

/** Whether the user has asked for notifications on this device. */
export const pushOn = signal(canPush && load("push") === true && Notification.permission === "granted");

function remember(on: boolean) {
  pushOn.value = on;
  keep("push", on || undefined);
}

function decodeKey(base64url: string) {
  return Uint8Array.from(atob(base64url.replaceAll("-", "+").replaceAll("_", "/")), (char) => char.charCodeAt(0));
}

async function subscribe() {
  const { pushManager } = await navigator.serviceWorker.ready;
  const key = decodeKey((await unwrap(api.GET("/v1/push"))).public_key);
  const old = await pushManager.getSubscription();
  if (old && new Uint8Array(old.options.applicationServerKey ?? []).join() !== key.join()) await old.unsubscribe();
  const subscription = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
  const { p256dh = "", auth = "" } = subscription.toJSON().keys ?? {};
  await unwrap(api.POST("/v1/push/subscriptions", { body: { endpoint: subscription.endpoint, keys: { p256dh, auth } } }));
}

export async function turnPushOn() {
  if ((await Notification.requestPermission()) !== "granted") {
    throw new Error("The browser blocks notifications. Allow them in its settings for this site.");
  }
  await subscribe();
  remember(true);
}

export async function turnPushOff() {
  const subscription = await (await navigator.serviceWorker.ready).pushManager.getSubscription();
  if (subscription) {
    await unwrap(api.DELETE("/v1/push/subscriptions", { params: { query: { endpoint: subscription.endpoint } } }));
    await subscription.unsubscribe();
  }
  remember(false);
}

/** A subscription ends with its session, and a browser may replace it. If this fails, the next visit tries again. */
export function renewPush() {
  if (pushOn.value) subscribe().catch(() => undefined);
}
