// Lets the module's stack wait for the event loop, by JavaScript Promise Integration.

export const shared = { exports: null, printed: [] };
let isResumed = false;
let wake = null;

export const suspend = new WebAssembly.Suspending(async () => {
  if (!isResumed) await new Promise((resolve) => (wake = resolve));
  isResumed = false;
});

export function resume() {
  isResumed = true;
  wake?.();
}

export const attempt = new WebAssembly.Suspending(async (work) => {
  const before = shared.printed.length;
  try {
    await WebAssembly.promising(shared.exports.call)(work);
  } catch (error) {
    // A panic has printed its message. Any other trap is a failure.
    if (!shared.printed.slice(before).at(-1)?.startsWith("panicked at")) throw error;
  }
});

export function print(line) {
  shared.printed.push(line);
}
