import { X } from "lucide-react";
import { type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { Button, IconButton } from "./Button.js";
import { Notice } from "./states.js";
import { useAction } from "./useAction.js";

export interface DialogProps {
  title: string;
  onClose: () => void;
  /** Its buttons. */
  footer?: ReactNode;
  wide?: boolean;
  children: ReactNode;
}

/** A modal dialog, open for as long as it is rendered. The focus starts in its first field. */
export function Dialog({ title, onClose, footer, wide, children }: DialogProps) {
  const ref = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("input, textarea, select")?.focus();
    return () => dialog?.close();
  }, []);
  return (
    <dialog
      ref={ref}
      className="dialog"
      data-wide={wide}
      aria-labelledby={heading}
      onClose={(event) => {
        if (!event.currentTarget.open) onClose();
      }}
    >
      <header className="row">
        <h2 id={heading} className="grow truncate">
          {title}
        </h2>
        <IconButton icon={X} label="Close" onClick={onClose} />
      </header>
      <div className="dialog-body stack padded">{children}</div>
      {footer && <footer className="row">{footer}</footer>}
    </dialog>
  );
}

export interface ConfirmProps extends Pick<DialogProps, "title" | "onClose" | "children"> {
  /** The text of the button that goes ahead. */
  verb: string;
  action: () => Promise<unknown>;
}

/** Asks before something that cannot be undone, and stays open if that fails. */
export function Confirm({ title, verb, action, onClose, children }: ConfirmProps) {
  const { run, busy, error } = useAction(() => action().then(onClose));
  const footer = (
    <>
      <Button onClick={onClose}>Keep it</Button>
      <Button variant="danger" busy={busy} onClick={() => run()}>
        {verb}
      </Button>
    </>
  );
  return (
    <Dialog title={title} onClose={onClose} footer={footer}>
      <p>{children}</p>
      <Notice error={error} />
    </Dialog>
  );
}
