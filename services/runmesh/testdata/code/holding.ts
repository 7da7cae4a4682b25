import { workflow } from "runmesh/code";

// Its input closes once the command has its guard.
export default workflow({ name: "holding" }, (pipe: string, ctx) =>
  ctx.step("hold", () => ctx.sandbox.run('cat; { echo held; sleep 60; echo outlived; } >"$PIPE"', { env: { PIPE: pipe } })),
);
