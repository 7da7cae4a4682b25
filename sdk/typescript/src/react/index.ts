// React hooks over `runmesh/web`.

export { type LiveList, useApprovals, type UseApprovalsOptions, useRuns, type UseRunsOptions } from "./lists.js";
export { type LiveQuery, type LiveQueryOptions, type Query, useLiveQuery } from "./live-query.js";
export { RunmeshProvider, type RunmeshProviderProps, useRunmesh } from "./provider.js";
export * from "./run/index.js";
export { type StartRun, type StartRunOptions, useStartRun } from "./start-run.js";
