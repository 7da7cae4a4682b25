import { GitFork } from "lucide-react";
import { useId, useState } from "react";
import { type ForkOptions, stringifyJson } from "runmesh/web";
import { useLocation } from "wouter";
import { type ButtonProps, Field, useCan } from "../../ui/index.js";
import { runLink, usePlace } from "../place.js";
import { useShown } from "../shown.js";
import { FormButton, type Values } from "./Form.js";

const mostSuggestions = 500;

export function ForkButton({ step, ...button }: Pick<ButtonProps, "size" | "children"> & { step?: string }) {
  const { handle, run, index, agents } = useShown();
  const [place] = usePlace();
  const [, navigate] = useLocation();
  if (!useCan("developer")) return null;
  const suggested = [step, place.step].find((path = "") => index.steps.has(path) || agents.has(path));

  async function fork(values: Values) {
    const [input, turn] = [values.json("input"), values.text("turn")];
    const changes: ForkOptions = {
      // Any change needs more rights in a run that hides values, so an input that is the same is left out.
      input: input === undefined || stringifyJson(input) === stringifyJson(run.input) ? undefined : input,
      output: values.json("output"),
      turn: turn === undefined ? undefined : Number(turn),
      keepConversation: Boolean(values.text("keep")),
    };
    for (const name of ["model", "workflow", "prompt", "system", "feedback"] as const)
      changes[name] = values.text(name);
    navigate(runLink((await handle.fork(values.text("step") ?? "", changes)).id));
  }

  const fields = <ForkFields initial={suggested ?? index.inside("").at(-1)?.path ?? ""} />;
  return (
    <FormButton
      {...button}
      icon={GitFork}
      disabled={index.steps.size === 0}
      title="Fork this run"
      verb="Start the fork"
      fields={fields}
      onSubmit={fork}
    />
  );
}

function ForkFields({ initial }: { initial: string }) {
  const { run, index, agents } = useShown();
  const [path, setPath] = useState(initial);
  const suggestions = useId();
  const agent = agents.get(path);
  const paths = new Set([...index.inside("").map((step) => step.path), ...agents.keys(), ...index.steps.keys()]);
  return (
    <>
      <p className="muted">
        A new run keeps all that came before the step, files too, and runs it again. This run does not change.
      </p>
      <Field label="Step">
        <input
          name="step"
          required
          list={suggestions}
          autoComplete="off"
          value={path}
          onChange={({ target }) => setPath(target.value)}
        />
      </Field>
      <datalist id={suggestions}>
        {[...paths].slice(0, mostSuggestions).map((path) => (
          <option key={path} value={path} />
        ))}
      </datalist>
      <VersionFields />
      {agent && (
        <>
          <Field label="Feedback">
            <textarea name="feedback" rows={2} placeholder={`A message that ${agent.name} gets with its task`} />
          </Field>
          <details>
            <summary>Change the agent's task</summary>
            <div className="stack run-details">
              <Field label="Prompt">
                <textarea name="prompt" rows={3} placeholder="Unchanged" />
              </Field>
              <Field label="System prompt">
                <textarea name="system" rows={3} placeholder="Unchanged" />
              </Field>
              <Field label="Turns to keep" hint={`It took ${agent.turns}.`}>
                <input name="turn" type="number" min={0} max={agent.turns} placeholder="None" />
              </Field>
              <label className="row">
                <input type="checkbox" name="keep" /> Go on after its last turn, and answer the feedback
              </label>
            </div>
          </details>
        </>
      )}
      <details>
        <summary>Change the run's input, or the step's output</summary>
        <div className="stack run-details">
          <Field label="Input">
            <textarea name="input" className="mono" rows={5} defaultValue={stringifyJson(run.input, 2)} />
          </Field>
          <Field label="Output" hint="JSON. With it the step does not run again.">
            <textarea name="output" className="mono" rows={3} />
          </Field>
        </div>
      </details>
    </>
  );
}

export function VersionFields() {
  return (
    <div className="run-pair">
      <Field label="Model" hint="PROVIDER/MODEL or an alias.">
        <input name="model" placeholder="Unchanged" />
      </Field>
      <Field label="Workflow" hint="NAME for the latest, or NAME@VERSION.">
        <input name="workflow" placeholder="Unchanged" />
      </Field>
    </div>
  );
}
