// What the SDK throws, beside the server's refusals, which are ConnectErrors.

import { type Code, ConnectError } from "@connectrpc/connect";
import { ProblemsSchema } from "./gen/runmesh/workflow/v1/workflow_pb.js";
import { stringifyJson } from "./json.js";
import { plain } from "./plain.js";
import type { Problem, Run } from "./types.js";

/** A run that failed or was cancelled. `run.status` tells which, and `run.error` why it failed. */
export class RunError extends Error {
  override readonly name = "RunError";

  constructor(readonly run: Run) {
    const where = run.error?.step ? ` in step ${run.error.step}` : "";
    super(
      run.error && run.status === "failed"
        ? `run ${run.id} failed${where} (${run.error.code}): ${run.error.message}`
        : `run ${run.id} was cancelled`,
    );
  }
}

/** Returns the mistakes for which `register` refused a workflow, and none for any other error. */
export function problems(error: unknown): Problem[] {
  if (!(error instanceof ConnectError)) return [];
  return error.findDetails(ProblemsSchema).flatMap((detail) => plain(ProblemsSchema, detail).problems);
}

/** Reports whether an error is a status with one of these codes. */
export function hasCode(error: unknown, ...codes: Code[]): error is ConnectError {
  return error instanceof ConnectError && codes.includes(error.code);
}

/** Describes whatever was thrown, even a value that is no Error. */
export function messageOf(error: unknown): string {
  if (error instanceof Error) return error.message || error.name;
  try {
    return typeof error === "string" ? error : stringifyJson(error);
  } catch {
    return "a value that is no Error was thrown";
  }
}
