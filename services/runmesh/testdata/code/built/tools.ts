import { setup } from "runmesh/code";

export default setup({ name: "tools", version: "v1" }, (_, ctx) =>
  ctx.step("install", () => ctx.sandbox.writeFile("node_modules/installed/index.js", 'exports.word = "built"')),
);
