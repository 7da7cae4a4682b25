import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs/promises";
import { constants, tmpdir } from "node:os";
import { dirname, join } from "node:path";

import { CommandError, tracedTo } from "./errors.js";
import { running } from "./execution.js";

/** How a command is run. */
export interface CommandOptions {
  cwd?: string;
  /** Variables beside the program's own. Pass values here or in `stdin`, never in a script's text. */
  env?: Record<string, string>;
  stdin?: string | Uint8Array;
  /** When false, an exit code other than 0 is no error. */
  check?: boolean;
}

/** What a command gave. */
export interface CommandResult {
  stdout: string;
  stderr: string;
  /** A signal gives 128 plus its number. */
  exit_code: number;
}

/**
 * The sandbox that the program runs in. Nothing here is journalled, so call it inside a step, whose files are saved
 * with its result.
 */
export class Sandbox {
  /** Runs a script with `sh -e`, or a program with its arguments. Its step's time-out kills it. */
  async run(command: string | readonly string[], options: CommandOptions = {}): Promise<CommandResult> {
    const origin = new Error();
    const [program = "", ...args] = typeof command === "string" ? ["sh", "-ec", command] : command;
    // Its output goes to files, since a pipe stays open for as long as a process in the background has it.
    const [stdout, stderr] = await Promise.all([openScratch(), openScratch()]);
    try {
      const exit_code = await execute(program, args, options, stdout.fd, stderr.fd);
      const result = { stdout: await readAll(stdout), stderr: await readAll(stderr), exit_code };
      if (exit_code !== 0 && options.check !== false) throw new CommandError(result);
      return result;
    } catch (error) {
      throw error instanceof Error ? tracedTo(origin, error) : error;
    } finally {
      await Promise.all([stdout.close(), stderr.close()]);
    }
  }

  /** Reads a file as UTF-8, without its byte order mark. */
  async readFile(path: string): Promise<string> {
    return new TextDecoder().decode(await fs.readFile(path));
  }

  /** Reads a file as it is. */
  async readBytes(path: string): Promise<Uint8Array> {
    return await fs.readFile(path);
  }

  /** Writes a file, and makes the folders above it. */
  async writeFile(path: string, content: string | Uint8Array): Promise<void> {
    await fs.mkdir(dirname(path), { recursive: true });
    await fs.writeFile(path, content);
  }
}

async function execute(program: string, args: string[], options: CommandOptions, ...outputs: number[]) {
  const timedOut = running.getStore()?.attempt.signal;
  timedOut?.throwIfAborted();
  const env = { ...process.env, ...options.env };
  const child = spawn(program, args, { cwd: options.cwd, env, stdio: ["pipe", ...outputs], detached: true });
  const killGroup = () => {
    if (child.pid) process.kill(-child.pid, "SIGKILL");
  };
  timedOut?.addEventListener("abort", killGroup);
  const guard = child.pid ? startGuard(child.pid) : undefined;
  // A command need not read all that it is given.
  child.stdin?.on("error", () => undefined).end(options.stdin);
  try {
    const [code, signal] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
    return code ?? 128 + constants.signals[signal];
  } finally {
    timedOut?.removeEventListener("abort", killGroup);
    guard?.kill("SIGKILL");
  }
}

/** Kills a group of processes if the program ends first, however it does. A local sandbox kills only the program's own. */
function startGuard(group: number) {
  const args = ["-c", `read _; kill -s KILL -- -${String(group)}`];
  // A sandbox that has no room for a guard still runs the command.
  return spawn("/bin/sh", args, { stdio: ["pipe", "ignore", "ignore"], detached: true }).on("error", () => undefined);
}

async function openScratch(): Promise<fs.FileHandle> {
  const path = join(tmpdir(), `runmesh-${randomUUID()}`);
  const file = await fs.open(path, "ax+", 0o600);
  await fs.unlink(path);
  return file;
}

async function readAll(file: fs.FileHandle): Promise<string> {
  const { buffer } = await file.read({ buffer: Buffer.alloc((await file.stat()).size), position: 0 });
  return buffer.toString();
}
