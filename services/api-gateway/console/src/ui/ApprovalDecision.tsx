import { Check, Pencil } from "lucide-react";
import { type MouseEvent, useState } from "react";
import { useRunmesh } from "runmesh/react";
import { type Approval, type Json, parseJson, stringifyJson } from "runmesh/web";
import { Button } from "./Button.js";
import { DiffView } from "./DiffView.js";
import { Field } from "./Field.js";
import { errorMessage } from "./format.js";
import { isObject } from "./JsonView.js";
import { Notice } from "./states.js";
import { useAction } from "./useAction.js";

// What `data` stands for in the kinds of approval that take it as JSON.
const editable: Record<string, { verb: string; label: string }> = {
  tool: { verb: "Edit", label: "Arguments to use" },
  result: { verb: "Edit", label: "Result to show the model" },
  step: { verb: "Add data", label: "Data for the workflow" },
};

/** The controls of an approval's card. */
export function ApprovalDecision({ approval, onDecided }: { approval: Approval; onDecided?: () => void }) {
  const mesh = useRunmesh();
  const [comment, setComment] = useState("");
  const [edited, setEdited] = useState<string>();
  const [decided, setDecided] = useState(false);
  const {
    run: decide,
    busy,
    error,
  } = useAction(async (verb: "approve" | "reject" | "revise", answer?: Json) => {
    const data = verb === "approve" && edited !== undefined ? read(edited) : answer;
    await mesh.run(approval.runId)[verb](approval, { comment, data });
    setDecided(true);
    onDecided?.();
  });

  const { kind } = approval;
  const edit = editable[kind];
  const original = kind === "step" ? "{}" : stringifyJson(approval.payload, 2);
  const question = kind === "question" ? questionOf(approval) : undefined;
  const prompt =
    question?.choices.length === 0 ? "Answer" : kind === "review" ? "Comment, or what should change" : "Comment";

  return (
    <footer className="stack">
      {edit && edited !== undefined && (
        <>
          <Field label={edit.label}>
            <textarea
              className="mono"
              autoFocus
              spellCheck={false}
              rows={8}
              value={edited}
              onChange={(event) => setEdited(event.target.value)}
            />
          </Field>
          {kind !== "step" && edited !== original && <DiffView title="Your changes" before={original} after={edited} />}
        </>
      )}
      <Notice error={error} />
      <fieldset className="row wrap bare" disabled={busy || decided} onClickCapture={ignoreRepeat}>
        <textarea
          className="approval-comment"
          rows={1}
          aria-label={prompt}
          placeholder={question?.fallback ? `${prompt} (the default is ${question.fallback})` : prompt}
          value={comment}
          onChange={(event) => setComment(event.target.value)}
        />
        <div className="row wrap approval-buttons">
          {edit && (
            <Button
              variant="ghost"
              icon={Pencil}
              onClick={() => setEdited(edited === undefined ? original : undefined)}
            >
              {edited === undefined ? edit.verb : "Discard edits"}
            </Button>
          )}
          {kind === "review" && (
            <Button disabled={!comment.trim()} onClick={() => decide("revise")}>
              Revise
            </Button>
          )}
          <Button variant="danger" onClick={() => decide("reject")}>
            {question ? "Decline" : "Reject"}
          </Button>
          {question?.choices.map(([label, answer]) => (
            <Button key={label} onClick={() => decide("approve", answer)}>
              {label}
            </Button>
          ))}
          {!question?.choices.length && (
            <Button
              variant="primary"
              icon={Check}
              disabled={question && !question.fallback && !comment.trim()}
              onClick={() => decide("approve")}
            >
              {question ? "Answer" : edited === undefined ? "Approve" : "Approve with edits"}
            </Button>
          )}
        </div>
      </fieldset>
    </footer>
  );
}

// A card that is decided gives its place to the next, on which the rest of a double click would land.
function ignoreRepeat(event: MouseEvent): void {
  if (event.detail > 1) event.stopPropagation();
}

function questionOf({ payload }: Approval): { choices: [label: string, answer: Json][]; fallback?: string } {
  const { choices, type, default: fallback } = isObject(payload) ? payload : ({} as Record<string, Json>);
  const show = (value: Json) => (typeof value === "string" ? value : stringifyJson(value));
  const offered = Array.isArray(choices) ? choices : [];
  return {
    choices:
      type === "boolean"
        ? [
            ["No", false],
            ["Yes", true],
          ]
        : offered.map((choice) => [show(choice), choice]),
    fallback: fallback === undefined ? undefined : show(fallback),
  };
}

function read(text: string): Json {
  try {
    return parseJson(text);
  } catch (cause) {
    throw new Error(`What you wrote is not JSON: ${errorMessage(cause)}`, { cause });
  }
}
