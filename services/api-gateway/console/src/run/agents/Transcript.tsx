import { ArrowDown, SendHorizontal } from "lucide-react";
import { type KeyboardEvent, useEffect, useRef, useState } from "react";
import { useAgentStream } from "runmesh/react";
import { Button, Notice, useAction } from "../../ui/index.js";
import { Approvals } from "../Approvals.js";
import { useShown } from "../shown.js";
import { Entries } from "./Entries.js";

export function Transcript({ agentId }: { agentId: string }) {
  const { run, past, agents, controllable } = useShown();
  const live = useAgentStream(run.id, agentId);
  const agent = past ? agents.get(agentId) : live.agent;
  const { scroller, following, follow } = useFollowing();
  return (
    <>
      <div
        ref={scroller}
        className="run-scroll"
        role="log"
        aria-label="Transcript"
        aria-busy={agent?.draft !== undefined}
        tabIndex={0}
      >
        <div className="transcript">
          {agent && <Entries agent={agent} />}
          <Approvals where={({ agent, step }) => [agent, step].includes(agentId) || agent.startsWith(`${agentId}/`)} />
        </div>
      </div>
      {!following && (
        <div className="transcript-latest">
          <Button size="small" icon={ArrowDown} onClick={follow}>
            Latest
          </Button>
        </div>
      )}
      {controllable && agent?.status === "running" && <Steering agentId={agentId} name={agent.name} />}
    </>
  );
}

/** Keeps the end of growing content in sight, until the reader scrolls up or opens something. */
function useFollowing() {
  const scroller = useRef<HTMLDivElement>(null);
  const [following, setFollowing] = useState(true);
  const follow = () => scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  useEffect(() => {
    const element = scroller.current;
    if (!element?.firstElementChild) return;
    let [pinned, top] = [true, 0];
    const measure = () => {
      const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 24;
      pinned = atEnd || (pinned && element.scrollTop >= top);
      top = element.scrollTop;
      setFollowing(pinned);
    };
    const observer = new ResizeObserver(() => {
      if (pinned) element.scrollTop = element.scrollHeight;
      measure();
    });
    observer.observe(element);
    observer.observe(element.firstElementChild);
    const life = new AbortController();
    element.addEventListener("scroll", measure, life);
    element.addEventListener(
      "click",
      ({ target }) => (pinned &&= !(target as Element).closest("summary, [data-opens]")),
      life,
    );
    return () => {
      observer.disconnect();
      life.abort();
    };
  }, []);
  return { scroller, following, follow };
}

function Steering({ agentId, name }: { agentId: string; name: string }) {
  const { handle } = useShown();
  const [text, setText] = useState("");
  const { run, busy, error } = useAction(() => handle.steer(text, { agent: agentId }).then(() => setText("")));
  const ready = !busy && text.trim() !== "";
  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    if (ready) run();
  }
  return (
    <div className="steering">
      <Notice error={error} />
      <div className="row">
        <textarea
          rows={1}
          aria-label="Message to the agent"
          placeholder={`Tell ${name} something before its next turn`}
          readOnly={busy}
          value={text}
          onChange={({ target }) => setText(target.value)}
          onKeyDown={onKeyDown}
        />
        <Button icon={SendHorizontal} busy={busy} disabled={!ready} onClick={() => run()}>
          Steer
        </Button>
      </div>
    </div>
  );
}
