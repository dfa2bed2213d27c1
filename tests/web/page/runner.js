// What `drive.py` calls in the browser.

const PREFIX = /^emu_web_tests::(suite::)?/;
let module;

// A test has the name that it has natively.
const exported = new Map();

export async function tests() {
  module = await WebAssembly.compileStreaming(fetch("emu_web_tests_bg.wasm"));
  for (const { name } of WebAssembly.Module.exports(module)) {
    if (PREFIX.test(name)) exported.set(name.replace(PREFIX, ""), name);
  }
  return [...exported.keys()];
}

// Gives why the test failed, or null. A panic spoils an instance, so each test has its own.
export async function run(name, seconds) {
  const worker = new Worker("worker.js", { type: "module" });
  const outcome = await new Promise((resolve) => {
    worker.onmessage = (message) => resolve(message.data);
    worker.onerror = (error) => error.message ?? resolve("the worker did not start");
    setTimeout(resolve, 1000 * seconds, `it took over ${seconds} s`);
    worker.postMessage({ module, name: exported.get(name) });
  });
  worker.terminate();
  return outcome;
}

let device;

// Gives the errors that the browser's compiler finds in a shader.
export async function compile(code) {
  device ??= await (await navigator.gpu.requestAdapter()).requestDevice();
  const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
  if (!messages.some((own) => own.type == "error")) return [];
  return messages.filter((own) => own.type != "warning").map((own) => `${own.lineNum}: ${own.message}`);
}
