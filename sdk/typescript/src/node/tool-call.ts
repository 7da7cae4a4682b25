// What a handler is given beside its arguments.

import type { MessageInitShape } from "@bufbuild/protobuf";
import { childOf, onAbort } from "../abort.js";
import type { Client } from "../client.js";
import { noExit, Output } from "../command.js";
import { chunks, type Content, Download } from "../content.js";
import { FileSchema } from "../gen/runmesh/core/v1/core_pb.js";
import { SandboxExitSchema, type UseSandboxRequestSchema } from "../gen/runmesh/worker/v1/sandbox_pb.js";
import type { Call } from "../gen/runmesh/worker/v1/worker_pb.js";
import { plain } from "../plain.js";
import { persist } from "../retry.js";
import { receive } from "../streams.js";
import type { RunSandbox, ToolCall } from "../tool.js";

/** A call in flight. */
export interface Held {
  client: Client;
  workerId: string;
  request: Call;
  signal: AbortSignal;
  /** The ids of the files that come with its result. */
  attachments: string[];
}

// Node fires a timer at once if it is set for longer.
const longestTimer = 2 ** 31 - 1;

/** Aborts with a TimeoutError after a time, unless it is aborted before. */
export function abortAfter(controller: AbortController, milliseconds: number | undefined, message: string): void {
  if (milliseconds === undefined || milliseconds > longestTimer) return;
  const timer = setTimeout(() => controller.abort(new DOMException(message, "TimeoutError")), milliseconds);
  onAbort(controller.signal, () => clearTimeout(timer));
}

export function toolCall(held: Held): ToolCall {
  const { client, signal } = held;
  const { tenant, runId, workflow, step, attempt, idempotencyKey, identity, traceparent } = held.request;
  return {
    ...{ tenant, runId, workflow, step, attempt, idempotencyKey, identity, traceparent, signal },
    sandbox: runSandbox(held),
    async files() {
      return (await listFiles(held, signal)).files.map((file) => plain(FileSchema, file));
    },
    download: (file) => client.download(file, { signal }),
    async attach(name, content) {
      const file = await client.upload(name, content, { signal });
      held.attachments.push(file.id);
      return file;
    },
  };
}

function runSandbox(held: Held): RunSandbox {
  return {
    async run(script, options = {}) {
      const { interpreter, env, cwd, stdin } = options;
      const command = childOf(held.signal);
      const unlink = onAbort(options.signal, () => command.abort(options.signal?.reason));
      abortAfter(command, options.timeoutMs, "the command passed its timeoutMs");
      try {
        const output = new Output(options);
        const task = { case: "run", value: { script, interpreter, env, cwd } } as const;
        for await (const message of visit(held, task, stdin, command.signal)) {
          if (message.case === "stdout" || message.case === "stderr") await output.write(message.case, message.value);
          if (message.case === "exit")
            return { ...plain(SandboxExitSchema, message.value), ...output.text(), refusals: [] };
        }
        throw noExit();
      } finally {
        unlink();
        command.abort();
      }
    },
    readFile: (path) =>
      new Download(async function* () {
        for await (const message of visit(held, { case: "read", value: path })) {
          if (message.case === "stdout") yield { data: message.value };
        }
      }),
    async writeFile(path, content) {
      for await (const message of visit(held, { case: "write", value: path }, content)) {
        if (message.case === "exit") return;
      }
      throw noExit();
    },
  };
}

type Task = MessageInitShape<typeof UseSandboxRequestSchema>["task"];

async function* visit(held: Held, task: Task, content: Content = "", signal = held.signal) {
  async function* requests() {
    yield { call: referenceTo(held), task };
    for await (const input of chunks(content)) yield { input };
  }
  // A task cannot be repeated, so this harmless call is what waits for a server that is away.
  await listFiles(held, signal);
  const { workers } = held.client.services;
  for await (const { message } of receive(signal, (signal) => workers.useSandbox(requests(), { signal }))) {
    if (message.case === "exit") held.attachments.push(...message.value.attachments.map(({ id }) => id));
    yield message;
  }
}

function listFiles(held: Held, signal: AbortSignal) {
  return persist(signal, () => held.client.services.workers.listRunFiles({ call: referenceTo(held) }, { signal }));
}

function referenceTo({ request, workerId }: Held) {
  return { id: request.id, workerId };
}
