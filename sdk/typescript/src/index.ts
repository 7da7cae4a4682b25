// The SDK for Node.

export { connect, type ConnectOptions, type NodeClient } from "./node/connect.js";
export { JsonLinesRecorder } from "./node/json-lines-recorder.js";
export { DrainTimeoutError, type WorkerOptions } from "./node/worker.js";
export * from "./shared.js";
