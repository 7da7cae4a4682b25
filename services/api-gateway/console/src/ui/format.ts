// How times, durations, counts and money read, the same on every page.

import { ConnectError } from "runmesh/web";

const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const full = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export function formatTime(time: Date): string {
  return full.format(time);
}

/** Like "5m ago" or "in 2h", and the date beyond a week. */
export function formatRelative(time: Date, now = Date.now()): string {
  const ahead = time.getTime() - now;
  const seconds = Math.floor(Math.abs(ahead) / 1000);
  if (seconds < 5) return "just now";
  if (seconds >= 7 * 86400) return day.format(time);
  const [size, unit] =
    seconds < 60 ? [1, "s"] : seconds < 3570 ? [60, "m"] : seconds < 86400 ? [3600, "h"] : [86400, "d"];
  const span = `${Math.round(seconds / size)}${unit}`;
  return ahead > 0 ? `in ${span}` : `${span} ago`;
}

/** Like "340ms", "4.2s", "3m 05s" or "2d 4h". */
export function formatDuration(ms: number): string {
  if (ms < 999.5) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < 9950) return `${(ms / 1000).toFixed(1)}s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  const two = (count: number) => String(count % 60).padStart(2, "0");
  if (minutes === 0) return `${seconds}s`;
  if (hours === 0) return `${minutes}m ${two(seconds)}s`;
  return hours < 24 ? `${hours}h ${two(minutes)}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

/** Like "812" or "1.2M". */
export function formatTokens(count: number): string {
  return compact.format(count);
}

/** US dollars, with four decimals below one, where two would hide most calls. */
export function formatCost(usd: number): string {
  if (usd > 0 && usd < 0.00005) return "<$0.0001";
  const digits = usd > 0 && usd < 1 ? 4 : 2;
  return `$${usd.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

export function formatBytes(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power] ?? ""}`;
}

/** Like "1 run" or "1,200 runs". */
export function plural(count: number, one: string, many = `${one}s`): string {
  return `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
}

/** Enough of an id to tell it from its neighbours. */
export function shortId(id: string): string {
  return id.slice(0, id.indexOf("_") + 9);
}

export function capitalize(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function errorMessage(error: unknown): string {
  if (error instanceof ConnectError) return error.rawMessage;
  return error instanceof Error ? error.message : String(error);
}
