// What stands in for content that is missing, late or broken.

import { CircleAlert, Inbox, Info, LoaderCircle, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import type { Tone } from "./Badge.js";
import { Button } from "./Button.js";
import { capitalize, errorMessage } from "./format.js";

export interface EmptyStateProps {
  icon?: LucideIcon;
  title: string;
  tone?: Tone;
  action?: ReactNode;
  children?: ReactNode;
}

export function EmptyState({ icon: Icon = Inbox, title, tone = "neutral", action, children }: EmptyStateProps) {
  return (
    <div className="state" role={tone === "danger" ? "alert" : undefined}>
      <span className="state-icon" data-tone={tone}>
        <Icon size={20} aria-hidden />
      </span>
      <h2>{title}</h2>
      {children && <div className="state-text">{children}</div>}
      {action}
    </div>
  );
}

export function ErrorState({
  title = "This could not be loaded",
  error,
  onRetry,
}: {
  title?: string;
  error: unknown;
  onRetry?: () => void;
}) {
  return (
    <EmptyState
      icon={CircleAlert}
      tone="danger"
      title={title}
      action={onRetry && <Button onClick={onRetry}>Try again</Button>}
    >
      {capitalize(errorMessage(error))}
    </EmptyState>
  );
}

export function Loading({ label = "Loading" }: { label?: string }) {
  return (
    <div className="state loading" role="status">
      <LoaderCircle size={20} className="spin" aria-hidden />
      {label}…
    </div>
  );
}

/** A line of warning, or of an `error`. With neither an error nor children it shows nothing. */
export function Notice({
  error,
  tone = error ? "danger" : "neutral",
  children,
}: {
  error?: unknown;
  tone?: Tone;
  children?: ReactNode;
}) {
  if (!error && !children) return null;
  const Icon = tone === "danger" || tone === "warning" ? CircleAlert : Info;
  return (
    <div className="notice" data-tone={tone} role={tone === "danger" ? "alert" : "status"}>
      <Icon size={14} aria-hidden />
      <div className="grow prose">{children ?? errorMessage(error)}</div>
    </div>
  );
}
