import "./styles/index.css";
import { Flow } from "./graph/Flow.js";

/** A workflow's steps with no run. `workflow` is NAME, NAME@VERSION or NAME@DIGEST. */
export function WorkflowGraph({ workflow }: { workflow: string }) {
  return (
    <div className="flow-frame">
      <Flow key={workflow} workflow={workflow} />
    </div>
  );
}
