import { File, FolderOpen } from "lucide-react";
import { useCallback, useMemo, useState } from "react";
import { type Query, useLiveQuery, useRunmesh } from "runmesh/react";
import { EmptyState, ErrorState, formatBytes, Loading, Notice } from "../../ui/index.js";
import { Rows } from "../Rows.js";
import { useShown } from "../shown.js";
import { Preview } from "./Preview.js";
import { attachmentsOf, changedFiles, mostFiles, type RunFile, sandboxFiles } from "./sources.js";

const sources = {
  attachments: ["Attachments", "Files that the run was given, or that its steps leave in /mnt/output, appear here."],
  sandbox: ["Sandbox files", "No command had left a file in /workspace at this event."],
  changes: ["Changes since the start", "No command had changed a file in /workspace at this event."],
  latest: ["Latest changes", "The last call before this event changed no file in /workspace."],
} as const;

type Source = keyof typeof sources;

export function Files() {
  const mesh = useRunmesh();
  const { run, events } = useShown();
  const attachments = attachmentsOf(mesh, events);
  const [source, setSource] = useState<Source>(attachments.length > 0 ? "attachments" : "sandbox");
  const [key, setKey] = useState<string>();
  // The files are the same from one checkpoint to the next, so the slider asks for them only as it passes one.
  const checkpoints = useMemo(
    () => events.filter(({ type }) => type === "sandbox.checkpointed" || type === "sandbox.rolled_back"),
    [events],
  );
  const seq = checkpoints.at(-1)?.seq ?? 1;
  const query = useCallback<Query<RunFile[]>>(
    async (mesh, signal) => {
      const moment = { runId: run.id, seq: BigInt(seq) };
      if (source === "attachments") return [];
      if (source === "sandbox") return sandboxFiles(mesh, moment, signal);
      return changedFiles(mesh, moment, source === "latest" ? moment.seq - 1n : 0n, signal);
    },
    [run.id, seq, source],
  );
  const stored = useLiveQuery(query, { intervalMs: Infinity });
  const { data: files, error } = source === "attachments" ? { data: attachments, error: undefined } : stored;
  const file = files?.find((file) => file.key === key) ?? files?.[0];

  let content = <Loading label="Loading the files" />;
  if (error)
    content = <ErrorState title="The sandbox's files could not be read" error={error} onRetry={stored.refresh} />;
  else if (file) content = <Preview key={source === "attachments" ? file.key : `${file.key}@${seq}`} file={file} />;
  else if (files)
    content = (
      <EmptyState icon={FolderOpen} title="No files">
        {sources[source][1]}
      </EmptyState>
    );

  return (
    <>
      <div className="run-list">
        <div className="run-toolbar row">
          <select
            className="grow"
            aria-label="Which files"
            value={source}
            onChange={({ target }) => setSource(target.value as Source)}
          >
            {Object.entries(sources).map(([id, [name]]) => (
              <option key={id} value={id}>
                {name}
              </option>
            ))}
          </select>
        </div>
        <Rows
          label="Files"
          rows={files ?? []}
          height={32}
          chosen={file && files ? files.indexOf(file) : -1}
          onChoose={(file) => setKey(file.key)}
        >
          {({ name, size }) => (
            <>
              <File size={14} className="faint" aria-hidden />
              <span className="grow truncate" title={name}>
                {name}
              </span>
              <span className="faint small numeric">{formatBytes(size)}</span>
            </>
          )}
        </Rows>
        {files && files.length >= mostFiles && (
          <Notice>Only the first {files.length.toLocaleString("en")} are listed.</Notice>
        )}
      </div>
      <section className="run-view">{content}</section>
    </>
  );
}
