import { useSyncExternalStore } from "react";

export type Theme = "light" | "dark";

const key = "runmesh.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<() => void>();
const systemTheme = (): Theme => (system.matches ? "dark" : "light");

function current(): Theme {
  const chosen = localStorage.getItem(key);
  return chosen === "light" || chosen === "dark" ? chosen : systemTheme();
}

function apply(): void {
  document.documentElement.dataset.theme = current();
  for (const listener of listeners) listener();
}

/** Keeps the page in the chosen theme, or else the system's. */
export function followTheme(): void {
  apply();
  system.addEventListener("change", apply);
  addEventListener("storage", apply);
}

/** Choosing the system's own theme goes back to following it. */
export function setTheme(theme: Theme): void {
  if (theme === systemTheme()) localStorage.removeItem(key);
  else localStorage.setItem(key, theme);
  apply();
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useTheme(): Theme {
  return useSyncExternalStore(subscribe, current);
}
