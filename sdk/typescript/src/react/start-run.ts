import { useCallback, useRef, useState } from "react";
import type { FileRef, StartOptions, WorkflowRef } from "../client.js";
import type { Json } from "../json.js";
import type { RunHandle } from "../run.js";
import { useRunmesh } from "./provider.js";

export interface StartRunOptions extends Omit<StartOptions, "attachments"> {
  /** Uploads, or the browser's Files, which are uploaded first. */
  attachments?: readonly (FileRef | File)[];
}

export interface StartRun<Output> {
  /** Starts a run. It never rejects: a failure gives undefined, and is kept in `error`. */
  start: (input?: unknown, options?: StartRunOptions) => Promise<RunHandle<Output> | undefined>;
  /** The run of the latest start. */
  run: RunHandle<Output> | undefined;
  starting: boolean;
  error: Error | undefined;
}

/** Starts runs of a workflow. A start goes on if its component is unmounted. */
export function useStartRun<Output = Json>(workflow: WorkflowRef): StartRun<Output> {
  const client = useRunmesh();
  const [state, setState] = useState<{ starting: boolean; run?: RunHandle<Output>; error?: Error }>({
    starting: false,
  });
  const starts = useRef(0);

  const start = useCallback(
    async (input?: unknown, options: StartRunOptions = {}) => {
      const turn = ++starts.current;
      setState({ starting: true });
      try {
        const attachments: FileRef[] = [];
        for (const file of options.attachments ?? []) {
          attachments.push(
            file instanceof Blob ? await client.upload(file.name, file, { signal: options.signal }) : file,
          );
        }
        const run = await client.start<Output>(workflow, input, { ...options, attachments });
        if (turn === starts.current) setState({ starting: false, run });
        return run;
      } catch (error) {
        if (turn === starts.current) setState({ starting: false, error: error as Error });
        return undefined;
      }
    },
    [client, workflow],
  );
  return { start, run: state.run, starting: state.starting, error: state.error };
}
