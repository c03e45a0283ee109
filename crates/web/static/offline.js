// The service worker. Every file but the page has the site's version in its address, so versions never mix.
const VERSION = "SITE_VERSION";
const FILES = ["icon.svg", "style.css", "main.js", "worker.js", "millpond_web.js", "millpond_web_bg.wasm"];
// Several sites may share an origin.
const PREFIX = `millpond ${registration.scope} `;
const CACHE = PREFIX + VERSION;
// On a network slower than this, the kept page is shown.
const PATIENCE_MILLISECONDS = 3000;

async function keep() {
  const page = await (await fetch("index.html", { cache: "no-cache" })).text();
  if (!page.includes(VERSION)) throw new Error("the site changed while it was being kept");
  const cache = await caches.open(CACHE);
  await cache.addAll(FILES.map((file) => `${file}?v=${VERSION}`));
  // A copy, since a host may have redirected, and such a response cannot answer a navigation.
  await cache.put("index.html", new Response(page, { headers: { "Content-Type": "text/html; charset=utf-8" } }));
  await skipWaiting();
}

// The version before this one stays, for the tabs that still show it.
async function tidy() {
  const others = (await caches.keys()).filter((name) => name.startsWith(PREFIX) && name !== CACHE);
  await Promise.all(others.slice(0, -1).map((name) => caches.delete(name)));
  await clients.claim();
}

// The network comes first, so that a new version shows on the next visit.
async function page(request) {
  const kept = await caches.match("index.html", { cacheName: CACHE });
  const fresh = fetch(request.url, { cache: "no-cache", redirect: "manual" });
  if (!kept) return fresh;
  const slow = new Promise((resolve) => setTimeout(resolve, PATIENCE_MILLISECONDS, kept));
  return Promise.race([fresh.then((response) => (response.status < 500 ? response : kept)).catch(() => kept), slow]);
}

addEventListener("install", (event) => event.waitUntil(keep()));
addEventListener("activate", (event) => event.waitUntil(tidy()));
addEventListener("fetch", (event) => {
  const { request } = event;
  const { origin, pathname } = new URL(request.url);
  const name = (origin + pathname).replace(registration.scope, "");
  if (request.mode === "navigate" && ["", "index.html"].includes(name)) event.respondWith(page(request));
  else if (FILES.includes(name)) event.respondWith(caches.match(request).then((kept) => kept ?? fetch(request)));
});
