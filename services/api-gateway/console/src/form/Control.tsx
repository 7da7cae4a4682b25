import { Plus, X } from "lucide-react";
import { type ChangeEvent, useId } from "react";
import { type Json, stringifyJson } from "runmesh/web";
import { Button, IconButton } from "../ui/index.js";
import { blank, type Draft, type Problems } from "./draft.js";
import type { Shape } from "./shape.js";

interface Props<Kind = Shape["kind"]> {
  name: string;
  shape: Shape & { kind: Kind };
  draft: Draft;
  path: string;
  problems: Problems;
  onChange: (draft: Draft) => void;
}

/** The controls for an object's fields. */
export function Fields({ shape, draft, path, problems, onChange }: Omit<Props<"object">, "name">) {
  const drafts = shape.fields.map((_, index) => (Array.isArray(draft) ? draft[index] : undefined));
  return shape.fields.map(([name, field], index) => (
    <Control
      key={name}
      name={field.title ?? name}
      shape={field}
      draft={drafts[index]}
      path={`${path}/${index}`}
      problems={problems}
      onChange={(next) => onChange(drafts.with(index, next))}
    />
  ));
}

function Control(props: Props) {
  const { name, shape, draft, path, problems, onChange } = props;
  if (shape.kind !== "object" && shape.kind !== "array") return <Single {...props} />;
  return (
    <fieldset className="bare">
      <legend className="field-label">
        <Name {...props} />
      </legend>
      <div className="stack nested">
        {shape.hint && <span className="field-hint">{shape.hint}</span>}
        {shape.kind === "array" && <Items {...props} shape={shape} />}
        {shape.kind === "object" && draft && <Fields {...props} shape={shape} />}
        {shape.kind === "object" && !(shape.required && draft) && (
          <Button size="small" icon={draft ? X : Plus} onClick={() => onChange(draft ? undefined : blank(shape, true))}>
            {draft ? "Remove" : "Add"} {name}
          </Button>
        )}
        <span className="danger small remark">{problems.get(path)}</span>
      </div>
    </fieldset>
  );
}

function Items({ name, shape, draft, path, problems, onChange }: Props<"array">) {
  const items = Array.isArray(draft) ? draft : [];
  const remove = (index: number) =>
    onChange(items.length === 1 && !shape.required && !shape.fallback ? undefined : items.toSpliced(index, 1));
  return (
    <>
      {items.map((item, index) => (
        <div key={index} className="item">
          <Control
            name={`${name} ${index + 1}`}
            shape={shape.item}
            draft={item}
            path={`${path}/${index}`}
            problems={problems}
            onChange={(next) => onChange(items.with(index, next))}
          />
          <IconButton icon={X} label={`Remove ${name} ${index + 1}`} onClick={() => remove(index)} />
        </div>
      ))}
      <Button size="small" icon={Plus} onClick={() => onChange([...items, blank(shape.item)])}>
        Add to {name}
      </Button>
    </>
  );
}

function Single(props: Props) {
  const { shape, draft, path, problems, onChange } = props;
  const id = useId();
  const problem = problems.get(path);
  const common = { id, "aria-invalid": problem !== undefined, "aria-describedby": `${id}-about` };
  const text = {
    ...common,
    required: shape.required,
    value: typeof draft === "string" ? draft : "",
    onChange: ({ target }: ChangeEvent<{ value: string }>) => onChange(target.value === "" ? undefined : target.value),
  };
  return (
    <div className="field">
      <label className="field-label row" htmlFor={id}>
        {shape.kind === "checkbox" && (
          <input
            {...common}
            type="checkbox"
            checked={draft === "true"}
            onChange={({ target }) => onChange(String(target.checked))}
          />
        )}
        <Name {...props} />
      </label>
      {shape.kind === "string" && <textarea {...text} className="growing" rows={1} />}
      {shape.kind === "json" && (
        <textarea {...text} className="growing mono" rows={1} placeholder="JSON" spellCheck={false} />
      )}
      {/* An input of the type "number" would round a large integer. */}
      {(shape.kind === "integer" || shape.kind === "number") && (
        <input {...text} autoComplete="off" placeholder={shape.kind === "integer" ? "Whole number" : "Number"} />
      )}
      {shape.kind === "choice" && (
        <select {...text}>
          <option value="">{shape.required ? "Choose…" : "Not set"}</option>
          {shape.choices.map((choice, index) => (
            <option key={index} value={stringifyJson(choice)}>
              {labelOf(choice)}
            </option>
          ))}
        </select>
      )}
      <span id={`${id}-about`} className={problem ? "danger small remark" : "field-hint remark"}>
        {problem ?? shape.hint}
      </span>
    </div>
  );
}

function Name({ name, shape }: Props) {
  return (
    <span>
      {name}
      {shape.required && shape.kind !== "checkbox" && (
        <span className="field-hint" aria-hidden>
          {" "}
          required
        </span>
      )}
    </span>
  );
}

function labelOf(choice: Json): string {
  if (typeof choice === "boolean") return choice ? "Yes" : "No";
  return typeof choice === "string" ? choice : stringifyJson(choice);
}
