// What to draw: a workflow's static graph, with the steps that only a run can tell of.

import type { Graph, Node, StepList } from "runmesh/gen/runmesh/workflow/v1/graph_pb.js";
import type { StepView } from "runmesh/react";
import { indexIn, isRepeated, nameOf, type StepIndex } from "../paths.js";

export interface Box {
  /** Unique in its list. */
  id: string;
  /** The steps that it stands for. Empty for a frame that is no step, such as a branch's case. */
  path: string;
  kind: string;
  title: string;
  detail?: string;
  condition?: string;
  group?: string;
  /** The item or pass that its inner steps show. Without one they show all. */
  item?: number;
  inner?: Outline;
}

export interface Outline {
  boxes: Box[];
  edges: { from: string; to: string; dashed?: boolean }[];
}

// A program may declare thousands of steps. The timeline lists them all.
const mostDeclared = 40;

export function outline(graph: Graph, index: StepIndex, selected: string): Outline {
  function ofList(list: StepList | undefined, prefix: string): Outline {
    const edges = (list?.edges ?? []).map(({ from, to }) => ({ from, to }));
    return { boxes: (list?.nodes ?? []).map((node) => ofNode(node, prefix + node.id)), edges };
  }

  function ofNode({ id, kind, label, detail, condition, group, lists }: Node, path: string): Box {
    const item = isRepeated(kind) ? indexIn(path, selected) : undefined;
    const prefix = item === undefined ? `${path}.` : `${path}[${item}].`;
    const box = { id, path, kind, title: label || id, detail, condition, group, item };
    if (kind === "branch") {
      const cases = lists.map((list, place) => frame(`${place}`, bare(list.when) || "otherwise", ofList(list, prefix)));
      return { ...box, inner: { boxes: cases, edges: [] } };
    }
    return { ...box, inner: lists[0] ? ofList(lists[0], prefix) : ofDeclared(path) };
  }

  function ofDeclared(path: string): Outline | undefined {
    const steps = index.inside(path);
    if (steps.length === 0) return undefined;
    const shown = steps.slice(-mostDeclared);
    const boxes = shown.map(ofStep);
    const edges = waves(shown).flatMap((wave, place, all) =>
      (all[place - 1] ?? []).flatMap((from) => wave.map((to) => ({ from: from.path, to: to.path }))),
    );
    if (steps.length > shown.length && boxes[0]) {
      edges.push({ from: "earlier", to: boxes[0].id });
      boxes.unshift({ id: "earlier", path, kind: "earlier", title: `${steps.length - shown.length} earlier steps` });
    }
    return { boxes, edges };
  }

  function ofStep(step: StepView): Box {
    return { id: step.path, path: step.path, kind: step.kind, title: nameOf(step), inner: ofDeclared(step.path) };
  }

  const top = ofList(graph.steps, "");
  const firsts = top.boxes.filter(({ id }) => !top.edges.some(({ to }) => to === id));
  const lasts = top.boxes.filter(({ id }) => !top.edges.some(({ from }) => from === id));
  const workspace = index.steps.get("_workspace");
  if (workspace) {
    top.boxes.unshift(ofStep(workspace));
    top.edges.push(...firsts.map(({ id }) => ({ from: workspace.path, to: id })));
  }
  const handlers = { on_complete: graph.onComplete, on_error: graph.onError, finally: graph.finally };
  for (const [name, list] of Object.entries(handlers)) {
    if (!list) continue;
    top.boxes.push(frame(`#${name}`, name, ofList(list, `${name}.`)));
    top.edges.push(...lasts.map(({ id }) => ({ from: id, to: `#${name}`, dashed: true })));
  }
  return top;
}

function frame(id: string, title: string, inner: Outline): Box {
  return { id, path: "", kind: "frame", title, inner };
}

/** Returns an expression without its braces. */
export function bare(expression: string): string {
  return expression.replace(/^\s*\$\{\{\s*(.*?)\s*\}\}\s*$/s, "$1");
}

/** Groups the steps that ran side by side, since a program's steps have no edges but their order in time. */
function waves(steps: readonly StepView[]): StepView[][] {
  const result: StepView[][] = [];
  let end = 0;
  for (const step of steps) {
    if (step.startSeq > end) result.push([]);
    result.at(-1)?.push(step);
    end = Math.max(end, step.endSeq ?? Infinity);
  }
  return result;
}
