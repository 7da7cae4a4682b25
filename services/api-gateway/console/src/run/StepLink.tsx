import type { ReactNode } from "react";
import { usePlace } from "./place.js";

/** Opens a step's detail, beside the graph unless the timeline is open. */
export function StepLink({ path, children = path }: { path: string; children?: ReactNode }) {
  const [{ tab }, go] = usePlace();
  return (
    <button
      type="button"
      className="step-link"
      onClick={() => go({ step: path, tab: tab === "timeline" ? tab : undefined })}
    >
      {children}
    </button>
  );
}
