// The service worker opens the page while the relay is out of reach, and shows its notifications. It never touches the API.

declare const self: ServiceWorkerGlobalScope;
/** The build puts the list in. */
declare const ASSETS: string[];

interface Push {
  title: string;
  body: string;
  url: string;
  tag: string;
}

const cacheName = "oar";
const files = ["/", "/icon.svg", ...ASSETS.map((name) => `/${name}`)];
const pageAddress = /^\/($|c\/|settings($|\/))/;
const patienceMs = 4000;

async function keepFiles() {
  await (await caches.open(cacheName)).addAll(files);
  await self.skipWaiting();
}

async function dropOldFiles() {
  const cache = await caches.open(cacheName);
  for (const request of await cache.keys()) {
    if (!files.includes(new URL(request.url).pathname)) await cache.delete(request);
  }
  await self.clients.claim();
}

/** Prefers the relay's page, so that an upgrade shows at once. A proxy's error page counts as no answer. */
async function openPage(request: Request) {
  const answer = fetch(request);
  const fresh = await Promise.race([
    answer.catch(() => undefined),
    new Promise<undefined>((resolve) => setTimeout(resolve, patienceMs)),
  ]);
  if (fresh && fresh.status < 500) return fresh;
  return (await caches.match("/", { ignoreVary: true })) ?? answer;
}

async function openFile(request: Request) {
  return (await caches.match(request, { ignoreVary: true })) ?? fetch(request);
}

/** Only the path counts: this browser is signed in at its own address for the relay, whichever that is. */
async function show(url: string) {
  const path = new URL(url, self.origin).pathname;
  const tabs = await self.clients.matchAll({ type: "window" });
  const open = tabs.find((tab) => new URL(tab.url).pathname === path);
  await (open ? open.focus() : self.clients.openWindow(self.origin + path));
}

self.addEventListener("install", (event) => event.waitUntil(keepFiles()));
self.addEventListener("activate", (event) => event.waitUntil(dropOldFiles()));

self.addEventListener("fetch", (event) => {
  const { pathname } = new URL(event.request.url);
  if (event.request.mode === "navigate" && pageAddress.test(pathname)) event.respondWith(openPage(event.request));
  else if (files.includes(pathname)) event.respondWith(openFile(event.request));
});

self.addEventListener("push", (event) => {
  if (!event.data) return;
  const { title, body, url, tag } = event.data.json() as Push;
  event.waitUntil(self.registration.showNotification(title, { body, tag, data: url, icon: "/icon-192.png" }));
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(event.notification.data as string));
});

export {};
