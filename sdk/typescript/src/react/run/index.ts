// The hooks that follow one run.

export type { LiveText } from "./live-text.js";
export type { ConnectionState } from "./store.js";
export { type AgentStream, useAgentStream, useAgentText } from "./use-agent.js";
export { type ChannelCommands, useChannel } from "./use-channel.js";
export { type RunState, useRun, type UseRunOptions } from "./use-run.js";
export * from "./view.js";
