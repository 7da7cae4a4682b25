import type { EventOf, RunEvent } from "../../events.js";
import type { Edit, Speech } from "./edit.js";
import { newCall } from "./fold-calls.js";
import { extend } from "./live-text.js";
import type { AgentView, Message } from "./view.js";

const notes = new Set<string>([
  "agent.steered",
  "agent.compacted",
  "agent.iteration",
  "agent.recalled",
  "agent.connected",
  "agent.mail_sent",
  "model.failed",
  "sandbox.refused",
]);

export function foldAgent(edit: Edit, event: RunEvent): void {
  if (event.type === "agent.spawned") spawn(edit, event);
  const agent = edit.agent(event.agent);
  if (!agent) return;
  if (notes.has(event.type)) edit.entries(agent).push({ kind: "note", seq: event.seq ?? 0, event });
  if (event.type === "agent.turn_started") agent.turns = event.payload.index + 1;
  if (event.type === "agent.settled") settle(edit, agent, event);
  if (event.type === "agent.message" && event.payload.message) say(edit, agent, event, event.payload.message);

  const before = edit.view.speeches.get(agent.id);
  const speech = speak(before, event);
  if (speech === before) return;
  if (speech) edit.speeches.set(agent.id, speech);
  else edit.speeches.delete(agent.id);
  agent.draft = speech && {
    text: speech.text?.text.slice(speech.saidText) ?? "",
    thinking: speech.thinking?.text.slice(speech.saidThinking) ?? "",
    toolInputs: Array.from(speech.toolInputs, (input) => input?.text ?? ""),
  };
}

function spawn(edit: Edit, { agent: id, step, seq = 0, payload }: EventOf<"agent.spawned">): void {
  const { name, parent, model, reason } = payload;
  const before = edit.view.agents.get(id);
  const goesOn = before && (reason === "revision" || reason === "fork");
  const past = goesOn ? { ...before, stopReason: undefined, error: undefined } : { earlier: before };
  const fresh = { id, name, step, parent, startSeq: seq, turns: 0, entries: [] };
  edit.agents.set(id, { ...fresh, ...past, model, status: "running", draft: undefined });
  edit.speeches.delete(id);
}

function settle(edit: Edit, agent: AgentView, { payload: { stopReason, error } }: EventOf<"agent.settled">): void {
  const status = stopReason === "error" ? "failed" : stopReason === "cancelled" ? "cancelled" : "completed";
  Object.assign(agent, { status, stopReason, error });
  // A call that was never attempted has no event of its own to end it.
  const entries = edit.entries(agent);
  entries.forEach((entry, index) => {
    if ("status" in entry && entry.status === "asked") entries[index] = { ...entry, status: "cancelled" };
  });
}

function say(edit: Edit, agent: AgentView, { seq = 0, time }: RunEvent, message: Message): void {
  const entries = edit.entries(agent);
  entries.push({ kind: "message", seq, time, role: message.role, ...wordsOf(message), message });
  const asked = message.parts.flatMap(({ content }) => (content.case === "toolCall" ? [content.value] : []));
  // Only the answer to a model call is acted on, and not one that a step gives as history.
  if (!edit.view.speeches.has(agent.id)) return;
  asked.forEach(({ name, arguments: given, malformedArguments }, index) => {
    const call = newCall("tool", `${agent.id}/turn/${agent.turns - 1}/tool/${index}`, seq);
    entries.push({ ...call, name, arguments: malformedArguments || given });
  });
}

function wordsOf({ parts }: Message): { text: string; thinking: string } {
  return {
    text: parts.map(({ content }) => (content.case === "text" ? content.value : "")).join(""),
    thinking: parts.map(({ content }) => (content.case === "thinking" ? content.value.text : "")).join(""),
  };
}

/** Returns the attempt that speaks for an agent after one of its events. */
function speak(speech: Speech | undefined, event: RunEvent): Speech | undefined {
  const { id: call = "", attempt = 0 } = event.call ?? {};
  // An agent's only command is its runtime, and a runtime reports its model calls after they have ended.
  const inRuntime = speech?.call.endsWith("/runtime") ?? false;
  const asksModel = event.type === "model.started" && !event.payload.summarizes && !inRuntime;
  if (asksModel || event.type === "sandbox.command_started") {
    return { call, attempt, toolInputs: [], saidText: 0, saidThinking: 0 };
  }
  if (!speech || event.type === "agent.settled" || event.type === "agent.turn_ended") return undefined;
  if (event.type === "agent.message" && event.payload.message?.role === "assistant") {
    if (!inRuntime) return undefined;
    const { text, thinking } = wordsOf(event.payload.message);
    return { ...speech, saidText: speech.saidText + text.length, saidThinking: speech.saidThinking + thinking.length };
  }
  if (call !== speech.call || attempt !== speech.attempt) return speech;
  switch (event.type) {
    case "delta.text":
      return { ...speech, text: extend(speech.text, event.payload.offset, event.payload.text) };
    case "delta.thinking":
      return { ...speech, thinking: extend(speech.thinking, event.payload.offset, event.payload.text) };
    case "delta.tool_input": {
      const { index, offset, text } = event.payload;
      const toolInputs = [...speech.toolInputs];
      toolInputs[index] = extend(toolInputs[index], offset, text);
      return { ...speech, toolInputs };
    }
    case "delta.reset":
      return { ...speech, text: undefined, thinking: undefined, toolInputs: [] };
    case "model.failed":
    case "sandbox.command_failed":
      return undefined;
    default:
      return speech;
  }
}

/** Returns what an agent's model has said and is saying, with an empty line between its messages. */
export function textOf(agent: AgentView | undefined): string {
  const said = (agent?.entries ?? []).map((entry) =>
    entry.kind === "message" && entry.role === "assistant" ? entry.text : "",
  );
  return [...said, agent?.draft?.text].filter(Boolean).join("\n\n");
}
