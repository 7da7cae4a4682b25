import { useState } from "react";

/** Runs something that a click asks for, and keeps whether it is under way and why it failed. */
export function useAction<Args extends unknown[]>(action: (...args: Args) => Promise<unknown>) {
  const [state, setState] = useState<{ busy: boolean; error?: unknown }>({ busy: false });
  function run(...args: Args): void {
    setState({ busy: true });
    (async () => action(...args))().then(
      () => setState({ busy: false }),
      (error: unknown) => setState({ busy: false, error }),
    );
  }
  return { run, ...state };
}
