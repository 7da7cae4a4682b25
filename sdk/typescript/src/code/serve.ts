import { text } from "node:stream/consumers";

import { type Json, parseJson, stringifyJson } from "../json.js";
import { Connection } from "./connection.js";
import { Context } from "./context.js";
import type { Definition } from "./definition.js";
import { StepError } from "./errors.js";
import { Execution } from "./execution.js";
import { describe } from "./trace.js";
import type { RunInfo } from "./types.js";

interface Start {
  input: Json;
  run: RunInfo;
  park_after_ms: number;
}

/** Where a bundle begins. `load` runs the author's file, whose errors are the program's like any other. */
export async function serve(load: () => { default: Definition }): Promise<void> {
  Error.stackTraceLimit = 30;
  const connection = new Connection();
  const start = parseJson(await text(process.stdin)) as unknown as Start;
  const execution = new Execution(connection, start.park_after_ms);
  const state = { failed: false };
  const fail = async (thrown: unknown) => {
    if (state.failed) return;
    state.failed = true;
    const step = thrown instanceof StepError ? thrown.step : undefined;
    await execution.flush();
    connection.end("throw", stringifyJson({ message: describe(thrown), step }));
  };
  // Steps that run together may be awaited one by one, and a later one may fail first. So only the end tells which were not.
  const unheeded = new Map<Promise<unknown>, StepError>();
  process.on("unhandledRejection", (thrown, promise) => {
    if (thrown instanceof StepError) unheeded.set(promise, thrown);
    else void fail(thrown);
  });
  process.on("rejectionHandled", (promise) => unheeded.delete(promise));
  process.on("uncaughtException", (thrown) => void fail(thrown));
  try {
    const output = stringifyJson(await load().default.main(start.input, new Context(execution, start.run)));
    await execution.flush();
    const [forgotten] = unheeded.values();
    if (forgotten) throw forgotten;
    if (!state.failed) connection.end("return", output);
  } catch (thrown) {
    await fail(thrown);
  }
}
