import { workflow } from "runmesh/code";

export default workflow({ name: "careless" }, async (how: string, ctx) => {
  if (how === "values") {
    await ctx.log([1, 2].map(String));
    await ctx.sandbox.writeFile("marked.json", "\ufeff[1]");
    return JSON.parse(await ctx.sandbox.readFile("marked.json"));
  }
  const failing = ctx.agent("failing", "nobody", "Go.");
  await ctx.step("later", () => 1);
  if (how === "late") return await failing.catch(() => "caught");
});
