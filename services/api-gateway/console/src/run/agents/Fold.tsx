import { ChevronRight, type LucideIcon } from "lucide-react";
import { type ReactNode, useState } from "react";

interface Props {
  icon?: LucideIcon;
  title: ReactNode;
  /** The beginning of its content, for while it is closed. */
  preview?: string;
  /** What ends its line. */
  end?: ReactNode;
  /** Holds until the reader opens or closes it. */
  open?: boolean;
  framed?: boolean;
  children: ReactNode;
}

/** A line that opens. Its content is rendered only then. */
export function Fold({ icon: Icon, title, preview, end, open: suggested = false, framed, children }: Props) {
  const [chosen, setChosen] = useState<boolean>();
  const open = chosen ?? suggested;
  return (
    <div className="fold" data-framed={framed}>
      <button type="button" className="row" data-opens aria-expanded={open} onClick={() => setChosen(!open)}>
        <ChevronRight size={12} className="fold-chevron" aria-hidden />
        {Icon && <Icon size={14} aria-hidden />}
        <b>{title}</b>
        <span className="grow truncate faint" aria-hidden>
          {!open && preview?.slice(0, 200)}
        </span>
        {end}
      </button>
      {open && <div className="fold-content stack">{children}</div>}
    </div>
  );
}
