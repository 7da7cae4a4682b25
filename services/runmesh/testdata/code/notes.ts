import { workflow } from "runmesh/code";

export default workflow({ name: "notes" }, async (word: string, ctx) => {
  const append = async (text: string) => (await ctx.sandbox.run("cat >>notes; cat notes", { stdin: `${text} ` })).stdout;
  const drawn = await ctx.step("draw", () => append(String(Math.random())));
  const echoed = await ctx.invoke<string>("echo", "echo", word);
  await ctx.step("check", () => ctx.sandbox.run("false"));
  return [drawn, await ctx.step("write", () => append(echoed))];
});
