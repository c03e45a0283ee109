import init, { start } from "./millpond_web.js";

const status = document.getElementById("status");
try {
  await init();
  start();
  status.hidden = true;
} catch (error) {
  status.textContent = `Millpond could not start: ${error}`;
}
