import "@xyflow/react/dist/base.css";
import {
  Background,
  Panel,
  ReactFlow,
  ReactFlowProvider,
  useReactFlow,
  useViewportStore,
  type Viewport,
} from "@xyflow/react";
import { Maximize, Minus, Plus } from "lucide-react";
import { type FocusEvent, useCallback, useEffect, useMemo, useRef } from "react";
import type { Graph } from "runmesh/gen/runmesh/workflow/v1/graph_pb.js";
import { type Query, useLiveQuery } from "runmesh/react";
import { ErrorState, IconButton, Loading } from "../../ui/index.js";
import { isOpen, StepIndex } from "../paths.js";
import { BoxView } from "./BoxView.js";
import { type Drawing, layout } from "./layout.js";
import { outline, type Outline } from "./outline.js";

const noSteps = new StepIndex(new Map());
const nodeTypes = { box: BoxView };
const edgeOptions = {
  type: "smoothstep",
  pathOptions: { offset: 4, borderRadius: 10 },
  focusable: false,
  selectable: false,
};
const margin = 24;
// A graph that would have to be smaller than this to fit is scrolled, since its text could not be read.
const leastLegibleZoom = 0.8;

export function Flow({
  workflow,
  index = noSteps,
  selected = "",
}: {
  workflow: string;
  index?: StepIndex;
  selected?: string;
}) {
  const query = useCallback<Query<Graph | undefined>>(
    async ({ services }, signal) => (await services.workflows.getWorkflowGraph({ ref: workflow }, { signal })).graph,
    [workflow],
  );
  const { data: graph, error, refresh } = useLiveQuery(query, { intervalMs: Infinity });
  // Most events change a step's state and not the graph's shape, which as text is cheap to compare.
  const shape = useMemo(() => graph && JSON.stringify(outline(graph, index, selected)), [graph, index, selected]);
  const drawing = useMemo(() => shape && layout(JSON.parse(shape) as Outline), [shape]);
  if (error && !drawing) return <ErrorState title="The graph could not be loaded" error={error} onRetry={refresh} />;
  if (!drawing) return <Loading label="Loading the graph" />;
  const telling = index
    .inside("")
    .find(({ status, continued }) => isOpen(status) || (status === "failed" && !continued));
  return (
    <ReactFlowProvider>
      <Canvas drawing={drawing} focus={selected || (telling?.path ?? "")} />
    </ReactFlowProvider>
  );
}

/** Centres a drawing. Of one that is too tall, it shows the part with the step `focus`. */
function fitting(drawing: Drawing, width: number, height: number, leastZoom: number, focus = ""): Viewport {
  const zoomToFit = Math.min((width - 2 * margin) / drawing.width, (height - 2 * margin) / drawing.height);
  const zoom = Math.min(Math.max(zoomToFit, leastZoom), 1);
  const [x, spare] = [(width - drawing.width * zoom) / 2, height - drawing.height * zoom];
  if (spare >= 2 * margin) return { zoom, x, y: spare / 2 };
  const node = drawing.nodes.find(({ parentId, data }) => !parentId && data.box.path === focus.split(/[.[]/)[0]);
  const middle = focus && node ? (node.position.y + (node.height ?? 0) / 2) * zoom : 0;
  return { zoom, x, y: Math.min(Math.max(height / 2 - middle, spare - margin), margin) };
}

function Canvas({ drawing, focus }: { drawing: Drawing; focus: string }) {
  const flow = useReactFlow();
  const width = useViewportStore((state) => state.width);
  const height = useViewportStore((state) => state.height);
  const ready = flow.viewportInitialized && width > 0;
  const moved = useRef(false);
  useEffect(() => {
    if (ready && !moved.current) void flow.setViewport(fitting(drawing, width, height, leastLegibleZoom, focus));
  }, [flow, ready, drawing, width, height, focus]);

  function byHand(move: () => Promise<unknown>) {
    moved.current = true;
    void move();
  }

  function reveal({ target, currentTarget }: FocusEvent<HTMLElement>) {
    const [box, frame] = [target.getBoundingClientRect(), currentTarget.getBoundingClientRect()];
    const inSight =
      box.top >= frame.top && box.bottom <= frame.bottom && box.left >= frame.left && box.right <= frame.right;
    if (inSight || !target.matches(":focus-visible")) return;
    const { x, y } = flow.screenToFlowPosition({ x: box.x + box.width / 2, y: box.y + box.height / 2 });
    byHand(() => flow.setCenter(x, y, { zoom: flow.getZoom() }));
  }

  return (
    <div className="flow" role="group" aria-label="Graph" onFocus={reveal} onClick={() => (moved.current = true)}>
      <ReactFlow
        nodes={drawing.nodes}
        edges={drawing.edges}
        nodeTypes={nodeTypes}
        defaultEdgeOptions={edgeOptions}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        elementsSelectable={false}
        panOnScroll
        zoomOnDoubleClick={false}
        minZoom={0.1}
        maxZoom={1.5}
        onMoveStart={(event) => (moved.current ||= event !== null)}
      >
        <Background gap={20} />
        <Panel position="bottom-left" className="card flow-controls">
          <IconButton size="small" icon={Plus} label="Zoom in" onClick={() => byHand(flow.zoomIn)} />
          <IconButton size="small" icon={Minus} label="Zoom out" onClick={() => byHand(flow.zoomOut)} />
          <IconButton
            size="small"
            icon={Maximize}
            label="Fit the whole graph"
            onClick={() => byHand(() => flow.setViewport(fitting(drawing, width, height, 0.1)))}
          />
        </Panel>
      </ReactFlow>
    </div>
  );
}
