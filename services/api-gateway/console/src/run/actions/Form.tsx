import { type ReactNode, useId, useState } from "react";
import { type Json, parseJson } from "runmesh/web";
import { Button, type ButtonProps, Dialog, errorMessage, Notice, useAction } from "../../ui/index.js";

/** What a form's fields hold. One that is left empty gives nothing. */
export interface Values {
  text(name: string): string | undefined;
  json(name: string): Json | undefined;
}

interface Props extends Omit<ButtonProps, "title" | "onSubmit"> {
  title: string;
  /** The text of the button that goes ahead. */
  verb: string;
  fields: ReactNode;
  onSubmit: (values: Values) => Promise<unknown>;
}

/** A button that opens a form. A refusal leaves the form open, with all that was typed. */
export function FormButton({ title, verb, fields, onSubmit, ...button }: Props) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button aria-haspopup="dialog" {...button} onClick={() => setOpen(true)} />
      {open && <FormDialog {...{ title, verb, fields, onSubmit }} onClose={() => setOpen(false)} />}
    </>
  );
}

function FormDialog({ title, verb, fields, onSubmit, onClose }: Props & { onClose: () => void }) {
  const id = useId();
  const { run, busy, error } = useAction((data: FormData) => onSubmit(valuesOf(data)).then(onClose));
  const footer = (
    <>
      <Button onClick={onClose}>Back</Button>
      <Button type="submit" form={id} variant="primary" busy={busy}>
        {verb}
      </Button>
    </>
  );
  return (
    <Dialog title={title} onClose={onClose} footer={footer}>
      <Notice error={error} />
      <form
        id={id}
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          run(new FormData(event.currentTarget));
        }}
      >
        {fields}
      </form>
    </Dialog>
  );
}

function valuesOf(data: FormData): Values {
  function text(name: string) {
    const value = data.get(name);
    return typeof value === "string" && value.trim() !== "" ? value : undefined;
  }
  function json(name: string) {
    const value = text(name);
    try {
      return value === undefined ? undefined : parseJson(value);
    } catch (error) {
      throw new Error(`The ${name} is not JSON: ${errorMessage(error)}`, { cause: error });
    }
  }
  return { text, json };
}
