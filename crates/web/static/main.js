import init, { start } from "./millpond_web.js?v=SITE_VERSION";

const status = document.getElementById("status");
// Firefox ends a service worker 30 s after its last event, and aborts a download that is still
// passing through it.
const waker = setInterval(() => navigator.serviceWorker?.controller?.postMessage("loading"), 5000);
try {
  await init({ module_or_path: new URL("millpond_web_bg.wasm?v=SITE_VERSION", import.meta.url) });
  start();
  status.hidden = true;
} catch (error) {
  status.textContent = `Millpond could not start: ${error}`;
}
clearInterval(waker);

// Keeping the site waits for the first run. Where the browser refuses, the page works online only.
setTimeout(() => navigator.serviceWorker?.register("offline.js", { updateViaCache: "none" }).catch(() => {}), 700);
