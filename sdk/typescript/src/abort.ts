// AbortSignals that leave no listener behind.

/** Calls `action` once the signal is aborted, even if it already is. The result undoes that. */
export function onAbort(signal: AbortSignal | undefined, action: () => void): () => void {
  if (signal?.aborted) action();
  else signal?.addEventListener("abort", action, { once: true });
  return () => signal?.removeEventListener("abort", action);
}

/** Returns a controller that is also aborted with its parent. Abort it to let go of the parent. */
export function childOf(parent: AbortSignal | undefined): AbortController {
  const child = new AbortController();
  const unlink = onAbort(parent, () => child.abort(parent?.reason));
  onAbort(child.signal, unlink);
  return child;
}

export async function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  const wake = childOf(signal);
  const timer = setTimeout(() => wake.abort(), milliseconds);
  await new Promise<void>((resolve) => onAbort(wake.signal, resolve));
  clearTimeout(timer);
  signal?.throwIfAborted();
}

/** Settles as the promise does, or rejects with the signal's reason if that comes first. */
export function unlessAborted<T>(signal: AbortSignal, promise: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const unlink = onAbort(signal, () => reject(signal.reason as Error));
    promise.then(resolve, reject).finally(unlink);
  });
}
