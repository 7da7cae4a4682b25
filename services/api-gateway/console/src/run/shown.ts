import { createContext, useContext } from "react";
import type { RunState } from "runmesh/react";
import type { Run, RunHandle } from "runmesh/web";
import type { StepIndex } from "./paths.js";

/** The run as the page shows it: now, or at the slider's event. */
export interface Shown extends RunState {
  run: Run;
  handle: RunHandle;
  index: StepIndex;
  past: boolean;
  /** The time at which open steps are measured. */
  now: number;
  /** Whether the caller may act on what is shown. */
  controllable: boolean;
}

export const ShownContext = createContext<Shown | undefined>(undefined);

export function useShown(): Shown {
  const shown = useContext(ShownContext);
  if (!shown) throw new Error("useShown was called outside a run's page");
  return shown;
}
