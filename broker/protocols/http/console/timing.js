// Polling and debouncing.

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Runs `work` repeatedly while the page is visible, never two at once. After a failure it tries again. */
export async function poll(milliseconds, work) {
  for (;;) {
    if (!document.hidden) await work().catch(console.warn);
    await sleep(milliseconds);
  }
}

/** Returns a function that runs `work` once its calls have paused. A later call aborts the earlier signal. */
export function latest(milliseconds, work) {
  let running;
  return async (delay = milliseconds) => {
    running?.abort();
    const { signal } = (running = new AbortController());
    await sleep(delay);
    return signal.aborted ? undefined : work(signal);
  };
}
