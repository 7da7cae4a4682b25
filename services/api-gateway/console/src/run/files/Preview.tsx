import { Download, FileQuestion } from "lucide-react";
import { useCallback, useState } from "react";
import { useLiveQuery } from "runmesh/react";
import { Button, DiffView, EmptyState, ErrorState, formatBytes, Loading, Notice, useAction } from "../../ui/index.js";
import type { RunFile } from "./sources.js";

const imageTypes: Record<string, string> = {
  png: "image/png",
  jpg: "image/jpeg",
  jpeg: "image/jpeg",
  gif: "image/gif",
  webp: "image/webp",
  svg: "image/svg+xml",
};
const longestText = 256 * 1024;
const largestImage = 16 * 1024 * 1024;

export function Preview({ file }: { file: RunFile }) {
  const saving = useAction(() => save(file));
  return (
    <>
      <header className="run-toolbar row">
        <h2 className="truncate">{file.name}</h2>
        <span className="grow faint small truncate">
          {[formatBytes(file.size), file.note].filter(Boolean).join(" · ")}
        </span>
        {file.read && (
          <Button size="small" icon={Download} busy={saving.busy} onClick={() => saving.run()}>
            Download
          </Button>
        )}
      </header>
      <div className="run-scroll stack padded preview" tabIndex={0} role="group" aria-label="Preview">
        <Notice error={saving.error} />
        {file.patch ? <DiffView title={file.name} patch={file.patch} /> : <Content file={file} />}
      </div>
    </>
  );
}

function Content({ file: given }: { file: RunFile }) {
  const [file] = useState(given);
  const query = useCallback((_: unknown, signal: AbortSignal) => contentOf(file, signal), [file]);
  const { data: value, error, refresh } = useLiveQuery(query, { intervalMs: Infinity });
  if (error) return <ErrorState title="This file could not be read" error={error} onRetry={refresh} />;
  if (!value) return <Loading label="Reading the file" />;
  if (value.image) return <img src={value.image} alt={file.name} />;
  if (!value.text)
    return (
      <EmptyState icon={FileQuestion} title={file.size === 0 ? "This file is empty" : "This file has no preview"} />
    );
  return (
    <>
      {file.size > longestText && (
        <Notice>These are its first {formatBytes(longestText)}. Download it for the rest.</Notice>
      )}
      <pre className="code">{value.text}</pre>
    </>
  );
}

async function contentOf(file: RunFile, signal: AbortSignal): Promise<{ image?: string; text?: string }> {
  const type =
    Object.values(imageTypes).find((type) => type === file.mimeType) ??
    imageTypes[file.name.toLowerCase().split(".").at(-1) ?? ""];
  if (!file.read || (type && file.size > largestImage)) return {};
  if (type) return { image: await dataUrl(new Blob([await gather(file, Infinity, signal)], { type })) };
  const bytes = new Uint8Array(await (await gather(file, longestText, signal)).arrayBuffer());
  const marked = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.subarray(0, 2).join()];
  const text = new TextDecoder(marked).decode(bytes);
  return text.includes("\0") ? {} : { text };
}

/** Untyped, so that no browser would run it. */
async function gather({ read }: RunFile, limit: number, signal?: AbortSignal): Promise<Blob> {
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  let size = 0;
  for await (const chunk of read?.(signal) ?? []) {
    chunks.push(chunk.slice(0, limit - size));
    if ((size += chunk.length) >= limit) break;
  }
  return new Blob(chunks, { type: "application/octet-stream" });
}

// An SVG runs no script in an <img>, but would in a tab of its own, and a blob's URL has the console's origin.
function dataUrl(blob: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(new Error("the image could not be read", { cause: reader.error }));
    reader.readAsDataURL(blob);
  });
}

async function save(file: RunFile): Promise<void> {
  const href = URL.createObjectURL(await gather(file, Infinity));
  Object.assign(document.createElement("a"), { href, download: file.name.split("/").at(-1) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
