import { createContext, useContext } from "react";

const roles = ["viewer", "developer", "admin", "operator"] as const;

/** Whoever is signed in. */
export interface Caller {
  tenant: string;
  name: string;
  role: string;
}

export const CallerContext = createContext<Caller>({ tenant: "", name: "", role: "viewer" });

export function useCaller(): Caller {
  return useContext(CallerContext);
}

/** Whether the caller has this role or a higher one. Show no control that it could not use. */
export function useCan(role: (typeof roles)[number]): boolean {
  const caller = useCaller();
  return roles.findIndex((name) => name === caller.role) >= roles.indexOf(role);
}
