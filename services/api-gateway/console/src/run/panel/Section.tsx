import type { ReactNode } from "react";
import type { Json } from "runmesh/web";
import { JsonView } from "../../ui/index.js";

export function Section({ title, children }: { title: string; children: ReactNode }) {
  return (
    <section className="run-section" aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

/** Shows nothing for a value that says nothing. */
export function ValueSection({ title, value }: { title: string; value: Json | undefined }) {
  if (value === undefined || value === null) return null;
  return (
    <Section title={title}>
      <JsonView value={value} label={title} />
    </Section>
  );
}
