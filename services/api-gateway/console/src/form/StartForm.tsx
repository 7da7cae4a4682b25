import { Braces, Play } from "lucide-react";
import { useMemo, useState } from "react";
import { flushSync } from "react-dom";
import { useStartRun } from "runmesh/react";
import { type Json, parseJson, stringifyJson, type Workflow } from "runmesh/web";
import { useLocation } from "wouter";
import { Button, errorMessage, Field, Notice } from "../ui/index.js";
import { Attachments } from "./Attachments.js";
import { Fields } from "./Control.js";
import { blank, draftOf, holds, type Problems, valueOf } from "./draft.js";
import { shapeOf } from "./shape.js";

/** Starts a run, with its input from controls that the schema describes, or written as JSON. */
export function StartForm({ workflow, schema }: { workflow: Workflow; schema: Json }) {
  const shape = useMemo(() => shapeOf(schema), [schema]);
  const [, navigate] = useLocation();
  const { start, starting, error } = useStartRun(workflow);
  const [draft, setDraft] = useState(() => blank(shape));
  const [raw, setRaw] = useState(shape.kind === "object" ? undefined : stringifyJson(shape.fallback ?? {}, 2));
  const [rawProblem, setRawProblem] = useState<string>();
  const [checked, setChecked] = useState(false);
  const [files, setFiles] = useState<File[]>([]);
  const [model, setModel] = useState("");

  const problems: Problems = new Map();
  const filled = valueOf(shape, draft, problems);

  function readRaw(text: string): Json | undefined {
    try {
      return parseJson(text.trim() || "{}");
    } catch (error) {
      setRawProblem(`This is not JSON: ${errorMessage(error)}`);
      return undefined;
    }
  }

  function switchMode() {
    setRawProblem(undefined);
    const written = stringifyJson(filled, 2);
    // Untouched JSON leaves the draft alone, with what JSON could not take, such as half a number.
    if (raw === undefined || raw === written) setRaw(raw === undefined ? written : undefined);
    else adopt(readRaw(raw));
  }

  function adopt(value: Json | undefined) {
    if (value === undefined) return;
    const next = draftOf(shape, value);
    if (holds(shape, next, value)) {
      setDraft(next);
      setRaw(undefined);
    } else {
      setRawProblem("The form has no place for part of this. Start it from here, or change it first.");
    }
  }

  async function submit(form: HTMLFormElement) {
    flushSync(() => setChecked(true));
    const input = raw === undefined ? (problems.size === 0 ? filled : undefined) : readRaw(raw);
    if (input === undefined) return form.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
    const run = await start(input, { attachments: files, model: model.trim() });
    if (run && form.isConnected) navigate(`/runs/${run.id}`);
  }

  return (
    <form
      className="card padded stack start-form"
      aria-label="Start a run"
      noValidate
      onSubmit={(event) => {
        event.preventDefault();
        void submit(event.currentTarget);
      }}
    >
      <div className="row">
        <h2 className="grow">Start a run</h2>
        {shape.kind === "object" && (
          <Button size="small" variant="ghost" icon={Braces} aria-pressed={raw !== undefined} onClick={switchMode}>
            JSON
          </Button>
        )}
      </div>
      {raw !== undefined && (
        <Field label="Input as JSON">
          <textarea
            className="mono"
            rows={shape.kind === "object" ? 14 : 5}
            spellCheck={false}
            value={raw}
            onChange={({ target }) => {
              setRaw(target.value);
              setRawProblem(undefined);
            }}
          />
        </Field>
      )}
      {raw === undefined && shape.kind === "object" && (
        <Fields
          shape={shape}
          draft={draft}
          path=""
          problems={checked ? problems : new Map<string, string>()}
          onChange={setDraft}
        />
      )}
      <Attachments files={files} onChange={setFiles} />
      <details>
        <summary className="muted">Use another model</summary>
        <Field label="Model" hint="Replaces that of every agent: PROVIDER/MODEL or an alias.">
          <input value={model} onChange={({ target }) => setModel(target.value)} />
        </Field>
      </details>
      <Notice error={rawProblem ?? error} />
      <Button type="submit" variant="primary" icon={Play} busy={starting}>
        Start
      </Button>
    </form>
  );
}
