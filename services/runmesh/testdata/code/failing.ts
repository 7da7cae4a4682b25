import { workflow } from "runmesh/code";

import { explode } from "./parts/fuse.js";

if (process.env.EARLY) explode();

export default workflow({ name: "failing", tools: { bad: { run: "exit 4" } } }, async (how: string, ctx) => {
  ctx.log("last words");
  if (how === "own") explode();
  if (how === "task") await ctx.step("task", explode);
  if (how === "tool") await ctx.tool("call", "bad");
  if (how === "twice") for (const _ of [1, 2]) await ctx.step("same", () => 1);
  if (how === "nested") await ctx.step("outer", () => ctx.sleep("inner", 1));
  if (how === "unknown") await ctx.agent("ask", "nobody", "Go.");
  if (how === "note") ctx.emit("no spaces");
  if (how === "value") await ctx.step("value", () => new Set());
  if (how === "exit") await ctx.log("flushed").then(() => process.exit(0));
});
