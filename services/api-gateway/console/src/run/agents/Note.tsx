import { History } from "lucide-react";
import { type RunEvent, stringifyJson } from "runmesh/web";
import { formatTokens, plural } from "../../ui/index.js";
import { Fold } from "./Fold.js";

/** Something that happened to an agent between its messages. */
export function Note({ event }: { event: RunEvent }) {
  if (event.type === "agent.recalled" && event.payload.messages.length > 0) {
    const { key, messages } = event.payload;
    return (
      <Fold icon={History} title={`Recalled ${plural(messages.length, "message")}`} preview={key}>
        {messages.map(({ role, parts }, place) => (
          <p key={place} className="prose muted">
            <b>{role}: </b>
            {parts
              .map(({ content }) =>
                content.case === "text"
                  ? content.value
                  : content.case === "toolCall"
                    ? `[calls ${content.value.name}]`
                    : content.case === "toolResult"
                      ? content.value.text
                      : "",
              )
              .join(" ")}
          </p>
        ))}
      </Fold>
    );
  }
  const text = describe(event);
  return text && <p className={event.type === "model.failed" ? "transcript-note danger" : "transcript-note"}>{text}</p>;
}

function describe(event: RunEvent): string {
  switch (event.type) {
    case "agent.steered":
      return `Steered by ${event.payload.principal}: ${event.payload.text}`;
    case "agent.compacted": {
      const { strategy, tokensBefore, tokensAfter } = event.payload;
      return `The conversation went from ${formatTokens(tokensBefore)} tokens to ${formatTokens(tokensAfter)} (${strategy})`;
    }
    case "agent.iteration":
      return `Round ${event.payload.index + 1} ended: ${stringifyJson(event.payload.report)}`;
    case "agent.connected":
      return `The runtime is up, in the session ${event.payload.session}`;
    case "agent.mail_sent":
      return `Sent mail to ${event.payload.to}`;
    case "model.failed": {
      const { name, error, retryTime, deferred } = event.payload;
      return `${deferred ? "Put off by a limit of" : "No answer from"} ${name}${retryTime ? ", to be tried again" : ""}: ${error?.message ?? ""}`;
    }
    case "sandbox.refused":
      return `The sandbox was kept from ${event.payload.host}: ${event.payload.reason}`;
    default:
      return "";
  }
}
