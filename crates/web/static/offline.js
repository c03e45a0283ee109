// The service worker. Every file but the page has the site's version in its address, so versions
// never mix.
//
// It never calls `skipWaiting`: Firefox would end the worker before it, and abort whatever a page
// is still loading through that one. So a worker may outlive its version, and serves later ones.
const VERSION = "SITE_VERSION";
const FILES = [
  "icon.svg", "style.css", "main.js", "worker.js", "millpond_web.js", "millpond_web_bg.wasm",
];
// Several sites may share an origin.
const PREFIX = `millpond ${registration.scope} `;
const CACHE = PREFIX + VERSION;
// For each site, the page of the last version to be kept whole.
const PAGES = "millpond-pages";
// On a network slower than this, the kept page is shown.
const PATIENCE_MILLISECONDS = 3000;

const versions = async () => (await caches.keys()).filter((name) => name.startsWith(PREFIX));

async function keep() {
  const page = await (await fetch("index.html", { cache: "no-cache" })).text();
  if (!page.includes(VERSION)) throw new Error("the site changed while it was being kept");
  await (await caches.open(CACHE)).addAll(FILES.map((file) => `${file}?v=${VERSION}`));
  // A copy, since a host may have redirected, and such a response cannot answer a navigation.
  const copy = new Response(page, { headers: { "Content-Type": "text/html; charset=utf-8" } });
  await (await caches.open(PAGES)).put("index.html", copy);
}

// No tab uses an earlier worker by now. The last other version stays, since a later worker may be
// keeping it, or a tab that had no worker may show it.
async function tidy() {
  const others = (await versions()).filter((name) => name !== CACHE);
  await Promise.all(others.slice(0, -1).map((name) => caches.delete(name)));
  await clients.claim();
}

// The network comes first, so that a new version shows on the next visit.
async function page(request) {
  const kept = await caches.match("index.html", { cacheName: PAGES });
  const fresh = fetch(request.url, { cache: "no-cache", redirect: "manual" });
  if (!kept) return fresh;
  const sound = fresh.then((response) => (response.status < 500 ? response : kept), () => kept);
  const slow = new Promise((resolve) => setTimeout(resolve, PATIENCE_MILLISECONDS, kept));
  return Promise.race([sound, slow]);
}

// Not from every cache: a lesson's address may have a `v` too, and its kept copy may be stale.
async function file(request) {
  for (const cacheName of await versions()) {
    const kept = await caches.match(request, { cacheName });
    if (kept) return kept;
  }
  return fetch(request);
}

addEventListener("install", (event) => event.waitUntil(keep()));
addEventListener("activate", (event) => event.waitUntil(tidy()));
addEventListener("fetch", (event) => {
  const { request } = event;
  const { origin, pathname, searchParams } = new URL(request.url);
  const name = (origin + pathname).replace(registration.scope, "");
  if (request.mode === "navigate" && ["", "index.html"].includes(name)) {
    event.respondWith(page(request));
  } else if (searchParams.has("v")) {
    // Not only `FILES`, since a later version may have others.
    event.respondWith(file(request));
  }
});
