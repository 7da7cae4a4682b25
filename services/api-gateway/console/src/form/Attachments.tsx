import { Paperclip, X } from "lucide-react";
import { useRef } from "react";
import { Button, formatBytes, IconButton } from "../ui/index.js";

export function Attachments({ files, onChange }: { files: File[]; onChange: (files: File[]) => void }) {
  const picker = useRef<HTMLInputElement>(null);
  function add(input: HTMLInputElement) {
    // A run's attachments must have different names, so a later file replaces its namesake.
    const byName = new Map([...files, ...(input.files ?? [])].map((file) => [file.name, file]));
    onChange([...byName.values()]);
    input.value = "";
  }
  return (
    <div className="field attachments">
      {files.map((file) => (
        <div key={file.name} className="row">
          <span className="grow truncate">{file.name}</span>
          <span className="faint small">{formatBytes(file.size)}</span>
          <IconButton
            size="small"
            icon={X}
            label={`Remove ${file.name}`}
            onClick={() => onChange(files.filter((other) => other !== file))}
          />
        </div>
      ))}
      <input ref={picker} type="file" multiple hidden onChange={({ target }) => add(target)} />
      <Button size="small" icon={Paperclip} onClick={() => picker.current?.click()}>
        Attach files
      </Button>
    </div>
  );
}
