/** A run's error, as the mesh words it. */
export interface Failure {
  kind: "workflow" | "engine";
  code: string;
  message: string;
  step: string;
  subsystem?: string;
}

/** A step that has failed for good. Unless it is caught, it becomes the run's error. */
export class StepError extends Error {
  override readonly name = "StepError";
  /** "workflow" when it is the author's to fix, and "engine" when it is the operator's. */
  readonly kind: Failure["kind"];
  /** Such as "failed", "timeout", "rejected" or "interrupted". */
  readonly code: string;
  /** The step's path, like "main.charge". */
  readonly step: string;
  /** The service at fault in an engine's error. */
  readonly subsystem: string | undefined;

  constructor(failure: Failure) {
    super(failure.message);
    this.kind = failure.kind;
    this.code = failure.code;
    this.step = failure.step;
    this.subsystem = failure.subsystem;
  }
}

/** A command that exited with another code than 0. */
export class CommandError extends Error {
  override readonly name = "CommandError";

  constructor(readonly result: { stdout: string; stderr: string; exit_code: number }) {
    const said = (result.stderr.trim() || result.stdout.trim()).slice(-1500);
    super(`the command exited with code ${String(result.exit_code)}${said && `: ${said}`}`);
  }
}

/** Gives an error that was made in a callback the frames of the call that led to it. */
export function tracedTo<E extends Error>(origin: Error, error: E): E {
  error.stack = [String(error), ...framesOf(origin)].join("\n");
  return error;
}

export function framesOf(error: Error): string[] {
  // A message may itself hold a trace, as that of a failed step does.
  const stack = (error.stack ?? "").replace(error.message, "");
  return stack.split("\n").filter((line) => line.startsWith("    at "));
}
