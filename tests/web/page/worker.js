// Runs one test, and answers with what it printed if it fails.

import init from "./emu_web_tests.js";
import { shared } from "./stack.js";

// As natively, a loop that the device cannot run panics.
globalThis.EMU_DEVICE = "software";

const fail = (error) => postMessage([...shared.printed.slice(-5), error.message == "unreachable" ? "" : error.stack ?? error].join("\n"));
addEventListener("error", (event) => fail(event.error));
addEventListener("unhandledrejection", (event) => fail(event.reason));

onmessage = async ({ data: { module, name } }) => {
  shared.exports = await init({ module_or_path: module });
  await WebAssembly.promising(shared.exports[name])();
  postMessage(null);
};
