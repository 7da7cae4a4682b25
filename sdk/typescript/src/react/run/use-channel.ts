import { useMemo } from "react";
import type { Channel } from "../../channel.js";
import type { RunHandle } from "../../run.js";
import type { RunStore } from "./store.js";
import { type RunState, stateOf } from "./use-run.js";
import { useSelection, useStore } from "./use-store.js";

export type ChannelCommands = Pick<Channel, "approve" | "cancel" | "input" | "ping" | "reject" | "revise" | "steer">;

/** Follows a run as `useRun` does, over a WebSocket that also carries commands. The run's other hooks share it. */
export function useChannel(id: string | undefined): RunState & ChannelCommands {
  const store = useStore(id);
  const snapshot = useSelection(store, (snapshot) => snapshot, true);
  const commands = useMemo(() => commandsOf(store), [store]);
  return useMemo(() => ({ ...stateOf(store, snapshot), ...commands }), [store, snapshot, commands]);
}

function commandsOf(store: RunStore | undefined): ChannelCommands {
  async function open(): Promise<ChannelCommands> {
    // A child's effect runs before the one in which its parent subscribes.
    await Promise.resolve();
    if (store?.channel) return store.channel;
    if (store?.blocked) return plainCalls(store.handle);
    throw new Error("the channel is closed: there is no run, it has ended, or its component is unmounted");
  }
  return {
    approve: async (...args) => (await open()).approve(...args),
    cancel: async (...args) => (await open()).cancel(...args),
    input: async (...args) => (await open()).input(...args),
    ping: async (...args) => (await open()).ping(...args),
    reject: async (...args) => (await open()).reject(...args),
    revise: async (...args) => (await open()).revise(...args),
    steer: async (...args) => (await open()).steer(...args),
  };
}

function plainCalls(run: RunHandle): ChannelCommands {
  const discard = () => undefined;
  return {
    approve: (...args) => run.approve(...args),
    cancel: (...args) => run.cancel(...args).then(discard),
    input: (...args) => run.signal(...args).then(discard),
    ping: (...args) => run.get(...args).then(discard),
    reject: (...args) => run.reject(...args),
    revise: (...args) => run.revise(...args),
    steer: (...args) => run.steer(...args).then(discard),
  };
}
