import {
  Ban,
  CircleCheck,
  CircleDashed,
  CircleMinus,
  CirclePause,
  CircleX,
  Clock,
  LoaderCircle,
  type LucideIcon,
  RotateCw,
} from "lucide-react";
import type { ReactNode } from "react";
import { capitalize } from "./format.js";

export type Tone = "neutral" | "accent" | "success" | "warning" | "danger" | "violet";

const looks: Record<string, [Tone, LucideIcon]> = {
  running: ["accent", LoaderCircle],
  retrying: ["warning", RotateCw],
  waiting: ["warning", Clock],
  paused: ["violet", CirclePause],
  completed: ["success", CircleCheck],
  succeeded: ["success", CircleCheck],
  failed: ["danger", CircleX],
  cancelled: ["neutral", Ban],
  skipped: ["neutral", CircleMinus],
};

/** The colour of a run's, a step's or an agent's status, for `data-tone`. */
export function statusTone(status: string): Tone {
  return looks[status]?.[0] ?? "neutral";
}

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return (
    <span className="badge" data-tone={tone}>
      {children}
    </span>
  );
}

export function StatusIcon({ status, size = 14 }: { status: string; size?: number }) {
  const [tone, Icon] = looks[status] ?? ["neutral", CircleDashed];
  return (
    <Icon
      size={size}
      className={status === "running" ? "status-icon spin" : "status-icon"}
      data-tone={tone}
      aria-hidden
    />
  );
}

export function StatusBadge({ status }: { status: string }) {
  return (
    <Badge tone={statusTone(status)}>
      <StatusIcon status={status} size={12} />
      {capitalize(status.replaceAll("_", " "))}
    </Badge>
  );
}
