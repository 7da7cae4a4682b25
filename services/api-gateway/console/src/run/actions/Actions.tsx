import { Ban, Pause, Play, RotateCw } from "lucide-react";
import type { Run } from "runmesh/web";
import { useLocation } from "wouter";
import { Button, Field, Notice, useAction, useCan } from "../../ui/index.js";
import { runLink } from "../place.js";
import { useShown } from "../shown.js";
import { ForkButton, VersionFields } from "./Fork.js";
import { FormButton } from "./Form.js";
import { SignalButton } from "./Signal.js";

export function Actions({ run }: { run: Run }) {
  const { handle } = useShown();
  const [, navigate] = useLocation();
  const paused = run.status === "paused";
  const hold = useAction(() => (paused ? handle.resume() : handle.pause()));
  if (!useCan("developer")) return null;
  return (
    <div className="row wrap">
      <Notice error={hold.error} />
      {!run.endTime && (
        <>
          <SignalButton event={run.waitingOn.find(({ kind }) => kind === "event")?.name}>Send event</SignalButton>
          <Button icon={paused ? Play : Pause} busy={hold.busy} onClick={() => hold.run()}>
            {paused ? "Resume" : "Pause"}
          </Button>
        </>
      )}
      <ForkButton step={run.error?.step}>Fork</ForkButton>
      {!run.endTime && (
        <FormButton
          variant="danger"
          icon={Ban}
          title="Cancel this run"
          verb="Cancel the run"
          onSubmit={(values) => handle.cancel({ reason: values.text("reason"), force: Boolean(values.text("force")) })}
          fields={
            <>
              <p className="muted">
                Its open steps and its child runs are stopped, and its pending approvals withdrawn.
              </p>
              <Field label="Reason">
                <input name="reason" placeholder="Optional" />
              </Field>
              <label className="row">
                <input type="checkbox" name="force" /> Stop its <code>finally</code> steps too
              </label>
            </>
          }
        >
          Cancel
        </FormButton>
      )}
      {(run.status === "failed" || run.status === "cancelled") && (
        <FormButton
          variant="primary"
          icon={RotateCw}
          title="Retry this run"
          verb="Start the retry"
          onSubmit={async (values) => {
            const retry = await handle.retry({ model: values.text("model"), workflow: values.text("workflow") });
            navigate(runLink(retry.id));
          }}
          fields={
            <>
              <p className="muted">A new run keeps all that succeeded, and does the rest again.</p>
              <VersionFields />
            </>
          }
        >
          Retry
        </FormButton>
      )}
    </div>
  );
}
