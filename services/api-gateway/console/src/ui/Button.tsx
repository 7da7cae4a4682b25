import { Check, Copy, LoaderCircle, type LucideIcon } from "lucide-react";
import { type ComponentProps, useEffect, useState } from "react";

export interface ButtonProps extends ComponentProps<"button"> {
  variant?: "primary" | "secondary" | "danger" | "ghost";
  size?: "small" | "normal";
  icon?: LucideIcon;
  /** Shows a spinner, and takes no clicks. */
  busy?: boolean;
}

export function Button({
  variant,
  size,
  icon,
  busy = false,
  disabled,
  className = "",
  children,
  ...rest
}: ButtonProps) {
  const Icon = busy ? LoaderCircle : icon;
  return (
    <button
      type="button"
      className={`button ${className}`}
      data-variant={variant}
      data-size={size}
      disabled={busy || disabled}
      {...rest}
    >
      {Icon && <Icon size={14} className={busy ? "spin" : undefined} aria-hidden />}
      {children}
    </button>
  );
}

export function IconButton({ label, ...rest }: ButtonProps & { icon: LucideIcon; label: string }) {
  return <Button variant="ghost" className="icon-only" aria-label={label} title={label} {...rest} />;
}

export function CopyButton({ text, label = "Copy" }: { text: string | (() => string); label?: string }) {
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    if (!copied) return;
    const timer = setTimeout(() => setCopied(false), 1500);
    return () => clearTimeout(timer);
  }, [copied]);
  // A page that came over plain HTTP from another host has no clipboard.
  if (!isSecureContext) return null;
  const copy = () =>
    navigator.clipboard.writeText(typeof text === "string" ? text : text()).then(() => setCopied(true));
  return (
    <IconButton
      size="small"
      icon={copied ? Check : Copy}
      label={copied ? "Copied" : label}
      onClick={() => void copy()}
    />
  );
}
