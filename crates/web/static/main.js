import init, { start } from "./millpond_web.js?v=SITE_VERSION";

const status = document.getElementById("status");
try {
  await init({ module_or_path: new URL("millpond_web_bg.wasm?v=SITE_VERSION", import.meta.url) });
  start();
  status.hidden = true;
} catch (error) {
  status.textContent = `Millpond could not start: ${error}`;
}

// Keeping the site waits for the first run. Where the browser refuses, the page works online only.
setTimeout(() => navigator.serviceWorker?.register("offline.js", { updateViaCache: "none" }).catch(() => {}), 700);
