import { Brain, Paperclip, Settings2 } from "lucide-react";
import { memo, useState } from "react";
import type { AgentView, Draft, Entry, MessageEntry } from "runmesh/react";
import { Button, Notice, plural } from "../../ui/index.js";
import { Call } from "./Call.js";
import { Fold } from "./Fold.js";
import { Markdown } from "./Markdown.js";
import { Note } from "./Note.js";

const entriesAtOnce = 200;
const ordinaryEnds = ["text", "done", "error", "tool", "expression"];

export function Entries({ agent }: { agent: AgentView }) {
  const { entries, draft, earlier, error, stopReason } = agent;
  // The first shown stays the same as more come, so that nothing moves under the reader.
  const [first, setFirst] = useState(() => Math.max(entries.length - entriesAtOnce, 0));
  const start = first < entries.length ? first : Math.max(entries.length - entriesAtOnce, 0);
  return (
    <>
      {earlier && (
        <Fold title="The attempt before this one">
          <div className="transcript">
            <Entries agent={earlier} />
          </div>
        </Fold>
      )}
      {start > 0 && (
        <Button size="small" data-opens onClick={() => setFirst(Math.max(start - entriesAtOnce, 0))}>
          Show more of {plural(start, "earlier entry", "earlier entries")}
        </Button>
      )}
      {entries.slice(start).map((entry, place) => (
        <EntryView key={start + place} entry={entry} />
      ))}
      {draft && <DraftView draft={draft} />}
      {error && <Notice tone="danger">{error.message}</Notice>}
      {stopReason && !ordinaryEnds.includes(stopReason) && (
        <p className="transcript-note">Stopped: {stopReason.replaceAll("_", " ")}</p>
      )}
    </>
  );
}

const EntryView = memo(function EntryView({ entry }: { entry: Entry }) {
  if (entry.kind === "message") return <MessageView entry={entry} />;
  return entry.kind === "note" ? <Note event={entry.event} /> : <Call call={entry} />;
});

function MessageView({ entry: { role, text, thinking, message } }: { entry: MessageEntry }) {
  if (role === "system")
    return (
      <Fold icon={Settings2} title="System prompt" preview={text}>
        <p className="prose muted">{text}</p>
      </Fold>
    );
  if (role === "assistant") {
    return (
      <>
        {thinking && <Thinking text={thinking} />}
        {text && <Markdown text={text} />}
      </>
    );
  }
  const media = message.parts.flatMap(({ content }) => (content.case === "media" ? [content.value] : []));
  return (
    <div className="transcript-user">
      <p className="prose">{text}</p>
      {media.map(({ name, mimeType }, place) => (
        <p key={place} className="row small muted">
          <Paperclip size={12} aria-hidden />
          {name || mimeType}
        </p>
      ))}
    </div>
  );
}

function Thinking({ text, open }: { text: string; open?: boolean }) {
  return (
    <Fold icon={Brain} title="Thinking" preview={text} open={open}>
      <p className="prose muted">{text}</p>
    </Fold>
  );
}

function DraftView({ draft: { text, thinking, toolInputs } }: { draft: Draft }) {
  return (
    <>
      {thinking && <Thinking text={thinking} open={!text} />}
      {text && <Markdown text={text} />}
      {toolInputs.map(
        (input, place) =>
          input && (
            <pre key={place} className="code muted">
              {input}
            </pre>
          ),
      )}
      <span className="transcript-working" aria-hidden>
        <i />
        <i />
        <i />
      </span>
    </>
  );
}
