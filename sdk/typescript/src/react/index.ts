// React hooks over `runmesh/web`.

export { RunmeshProvider, type RunmeshProviderProps, useRunmesh } from "./provider.js";
export * from "./run/index.js";
