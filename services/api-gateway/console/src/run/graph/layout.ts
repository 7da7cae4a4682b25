// Places an outline's boxes. Each list is laid out by itself, and then counts as one box of the list around it.

import { Graph, layout as arrange } from "@dagrejs/dagre";
import { type Edge, type Node, Position } from "@xyflow/react";
import { isRepeated } from "../paths.js";
import type { Box, Outline } from "./outline.js";

export type BoxNode = Node<{ box: Box }, "box">;

export interface Drawing {
  nodes: BoxNode[];
  edges: Edge[];
  width: number;
  height: number;
}

interface Place {
  x: number;
  y: number;
  width: number;
  height: number;
}

const leaf = { width: 208, height: 48 };
const padding = 12;
const longestRow = 4;

function headHeight({ kind }: Box): number {
  return kind === "frame" ? 30 : isRepeated(kind) ? 64 : 52;
}

export function layout({ boxes, edges }: Outline, parentId?: string): Drawing {
  const idOf = (id: string) => `${parentId ?? ""}/${id}`;
  // A short chain inside a frame lies across, which leaves room for more of the workflow on a wide screen.
  const isChain = edges.length === boxes.length - 1 && boxes.every((box) => !box.inner && !box.group);
  const across = parentId !== undefined && isChain && boxes.length <= longestRow;
  const graph = new Graph({ compound: true }).setGraph({
    rankdir: across ? "LR" : "TB",
    ranksep: across ? 24 : 32,
    nodesep: 20,
  });
  const insides = new Map<string, Drawing>();
  const groups = new Map<string, Box>();
  for (const box of boxes) {
    const inside = box.inner?.boxes.length ? layout(box.inner, idOf(box.id)) : undefined;
    if (inside) insides.set(box.id, inside);
    const least = isRepeated(box.kind) ? 340 : 0;
    const size = inside && {
      width: Math.max(inside.width + 2 * padding, least),
      height: inside.height + headHeight(box) + padding,
    };
    graph.setNode(idOf(box.id), size ?? { ...leaf });
    if (!box.group) continue;
    const group = { id: `@${box.group}`, path: "", kind: "group", title: box.group };
    groups.set(group.id, group);
    graph.setNode(idOf(group.id), {}).setParent(idOf(box.id), idOf(group.id));
  }
  for (const { from, to } of edges) graph.setEdge(idOf(from), idOf(to), {});
  // The search for fewer crossings shuffles steps that run side by side, but only it keeps a group together.
  arrange(graph, { disableOptimalOrderHeuristic: groups.size === 0 });

  const drawing: Drawing = { nodes: [], edges: [], width: 0, height: 0 };
  for (const box of [...groups.values(), ...boxes]) {
    const id = idOf(box.id);
    const { x, y, width, height } = graph.node(id) as Place;
    drawing.width = Math.max(drawing.width, x + width / 2);
    drawing.height = Math.max(drawing.height, y + height / 2);
    drawing.nodes.push({
      id,
      parentId,
      type: "box",
      data: { box },
      position: { x: x - width / 2, y: y - height / 2 },
      width,
      height,
      targetPosition: across ? Position.Left : Position.Top,
      sourcePosition: across ? Position.Right : Position.Bottom,
    });
    const inside = insides.get(box.id);
    if (!inside) continue;
    for (const node of inside.nodes) {
      if (node.parentId !== id) continue;
      node.position = { x: node.position.x + (width - inside.width) / 2, y: node.position.y + headHeight(box) };
    }
    drawing.nodes.push(...inside.nodes);
    drawing.edges.push(...inside.edges);
  }
  for (const { from, to, dashed } of edges) {
    const [source, target] = [idOf(from), idOf(to)];
    drawing.edges.push({ id: `${source}>${target}`, source, target, className: dashed ? "flow-dashed" : undefined });
  }
  return drawing;
}
