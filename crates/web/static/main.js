import init, { start } from "./millpond_web.js";

const status = document.getElementById("status");
try {
  await init({ module_or_path: new URL("millpond_web_bg.wasm", import.meta.url) });
  start();
  status.hidden = true;
} catch (error) {
  status.textContent = `Millpond could not start: ${error}`;
}
