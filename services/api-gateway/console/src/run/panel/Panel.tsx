import { ArrowLeft, X } from "lucide-react";
import { parentPath } from "runmesh/react";
import { EmptyState, IconButton, StatusBadge } from "../../ui/index.js";
import { ForkButton } from "../actions/Fork.js";
import { KindIcon } from "../KindIcon.js";
import { statusOfAll } from "../paths.js";
import { usePlace } from "../place.js";
import { useShown } from "../shown.js";
import { ItemDetail, Repeats } from "./Items.js";
import { Overview } from "./Overview.js";
import { StepDetail } from "./StepDetail.js";

/** Shows what is selected: a step, an item, a step in every item, or else the run. */
export function Panel() {
  const { index, agents } = useShown();
  const [place, go] = usePlace();
  const path = agents.get(place.step)?.step ?? place.step;
  if (!path) return <Overview />;

  const step = index.steps.get(path);
  const [, ownerPath = "", number] = /^(.*)\[(\d+)\]$/.exec(path) ?? [];
  const owner = index.steps.get(ownerPath);
  const item = owner && index.items(owner)[Number(number)];
  const repeats = index.matching(path);
  const around = ownerPath || (index.steps.has(parentPath(path)) ? path.slice(0, path.lastIndexOf(".")) : "");

  let detail = <EmptyState title="This step has not started">Its input and output appear here once it has.</EmptyState>;
  if (step) detail = <StepDetail key={path} step={step} />;
  else if (item) detail = <ItemDetail owner={owner} item={item} />;
  else if (repeats.length > 0) detail = <Repeats steps={repeats} />;

  return (
    <aside className="run-panel" aria-label={`Step ${path}`}>
      <header className="row">
        {around ? (
          <IconButton size="small" icon={ArrowLeft} label={`Back to ${around}`} onClick={() => go({ step: around })} />
        ) : (
          <KindIcon kind={step?.kind ?? ""} />
        )}
        <h2 className="truncate" title={path}>
          {path}
        </h2>
        <StatusBadge status={(step ?? item)?.status ?? statusOfAll(repeats)} />
        <span className="grow" />
        {step && (
          <ForkButton size="small" step={path}>
            Fork here
          </ForkButton>
        )}
        <IconButton size="small" icon={X} label="Close the step" onClick={() => go({ step: "" })} />
      </header>
      {detail}
    </aside>
  );
}
