// The three kinds of file that a run has, in one form.

import { FileKind } from "runmesh/gen/runmesh/history/v1/history_pb.js";
import type { Attachment, Client, RunEvent } from "runmesh/web";

export interface RunFile {
  key: string;
  name: string;
  size: number;
  /** Where it comes from, or how it changed. */
  note: string;
  mimeType?: string;
  patch?: string;
  /** Unset for a file that has no content, such as a link or one that was deleted. */
  read?: (signal?: AbortSignal) => AsyncIterable<Uint8Array>;
}

/** A run's sandbox after one of its events. */
export interface Moment {
  runId: string;
  seq: bigint;
}

export const mostFiles = 5000;

export function attachmentsOf(mesh: Client, events: readonly RunEvent[]): RunFile[] {
  const files = new Map<string, RunFile>();
  const add = (note: string) => (file: Attachment) => {
    const key = `${file.id}/${file.name}`;
    if (!files.has(key)) files.set(key, { ...file, key, note, read: (signal) => mesh.download(file, { signal }) });
  };
  for (const { payload, step } of events) {
    if ("attachments" in payload) payload.attachments.forEach(add(step || "Given to the run"));
  }
  return [...files.values()];
}

export async function sandboxFiles(mesh: Client, moment: Moment, signal: AbortSignal): Promise<RunFile[]> {
  const files: RunFile[] = [];
  let pageToken = "";
  do {
    const page = await mesh.services.history.listStateFiles({ ...moment, pageToken, pageSize: 1000 }, { signal });
    for (const { path, kind, size, target } of page.files) {
      if (kind === FileKind.FOLDER) continue;
      const read = kind === FileKind.FILE ? reader(mesh, moment, path) : undefined;
      files.push({ ...named(path), size: Number(size), note: target && `Link to ${target}`, read });
    }
    pageToken = page.nextPageToken;
  } while (pageToken && files.length < mostFiles);
  return files;
}

export async function changedFiles(
  mesh: Client,
  moment: Moment,
  sinceSeq: bigint,
  signal: AbortSignal,
): Promise<RunFile[]> {
  const files: RunFile[] = [];
  let pageToken = "";
  do {
    const page = await mesh.services.history.diffStateFiles({ ...moment, sinceSeq, pageToken }, { signal });
    for (const { before, after, patch } of page.changes) {
      const file = after ?? before;
      if (!file || file.kind === FileKind.FOLDER) continue;
      const read = after?.kind === FileKind.FILE ? reader(mesh, moment, file.path) : undefined;
      const note = !before ? "Created" : after ? "Changed" : "Deleted";
      files.push({ ...named(file.path), size: Number(file.size), note, patch, read });
    }
    pageToken = page.nextPageToken;
  } while (pageToken && files.length < mostFiles);
  return files;
}

function named(path: string) {
  return { key: path, name: path.replace(/^\/workspace\//, "") };
}

function reader(mesh: Client, moment: Moment, path: string): RunFile["read"] {
  return async function* (signal) {
    for await (const { data } of mesh.services.history.readStateFile({ ...moment, path }, { signal })) yield data;
  };
}
