import { usePlace } from "../place.js";
import { useShown } from "../shown.js";
import { Flow } from "./Flow.js";

export function RunGraph() {
  const { run, index } = useShown();
  const [{ step }] = usePlace();
  return (
    <section className="run-view">
      <Flow workflow={`${run.workflow}@${run.digest}`} index={index} selected={step} />
    </section>
  );
}
