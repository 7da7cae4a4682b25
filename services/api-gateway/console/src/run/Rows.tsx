import { useVirtualizer } from "@tanstack/react-virtual";
import { type KeyboardEvent, type ReactNode, useEffect, useId, useRef } from "react";

interface Props<Row> {
  label: string;
  role?: "listbox" | "tree";
  rows: readonly Row[];
  height: number;
  /** The place of the chosen row, or -1. */
  chosen: number;
  onChoose: (row: Row, byKey: boolean) => void;
  onKeyDown?: (event: KeyboardEvent) => void;
  /** More attributes of a row, such as its level in a tree. */
  describe?: (row: Row) => { "aria-level": number; "aria-expanded"?: boolean };
  children: (row: Row) => ReactNode;
}

/** A list of any length, of which only the visible rows are rendered. It is one tab stop, and arrows move in it. */
export function Rows<Row>({
  label,
  role = "listbox",
  rows,
  height,
  chosen,
  onChoose,
  onKeyDown,
  describe,
  children,
}: Props<Row>) {
  const scroller = useRef<HTMLDivElement>(null);
  const prefix = useId();
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => height,
    overscan: 12,
  });
  useEffect(() => {
    if (chosen >= 0) list.scrollToIndex(chosen);
  }, [list, chosen]);

  function move(event: KeyboardEvent) {
    const to = {
      ArrowUp: chosen - 1,
      ArrowDown: chosen + 1,
      PageUp: chosen - 20,
      PageDown: chosen + 20,
      Home: 0,
      End: Infinity,
    }[event.key];
    const row = to === undefined ? undefined : rows[Math.max(0, Math.min(to, rows.length - 1))];
    if (row === undefined) return onKeyDown?.(event);
    event.preventDefault();
    onChoose(row, true);
  }

  return (
    <div
      ref={scroller}
      className="rows"
      role={role}
      aria-label={label}
      tabIndex={0}
      aria-activedescendant={chosen < 0 ? undefined : `${prefix}${chosen}`}
      onKeyDown={move}
    >
      <div style={{ height: list.getTotalSize() }}>
        {list.getVirtualItems().map(({ index, start }) => {
          const row = rows[index] as Row;
          return (
            <div
              key={index}
              id={`${prefix}${index}`}
              className="rows-row"
              role={role === "tree" ? "treeitem" : "option"}
              aria-selected={index === chosen}
              {...describe?.(row)}
              style={{ top: start, height }}
              onClick={() => onChoose(row, false)}
            >
              {children(row)}
            </div>
          );
        })}
      </div>
    </div>
  );
}
