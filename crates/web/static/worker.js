import init, { serve } from "./millpond_web.js?v=SITE_VERSION";

// The page answers any message that is not a reply by replacing this worker.
const crash = (cause) => postMessage(String(cause));
addEventListener("unhandledrejection", (event) => crash(event.reason));

let ready;
onmessage = async ({ data: [module, request, file] }) => {
  await (ready ??= init({ module_or_path: module }));
  serve(request, file);
};
