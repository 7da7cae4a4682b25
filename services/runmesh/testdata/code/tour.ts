import { appendFileSync } from "node:fs";
import { CommandError, StepError, workflow } from "runmesh/code";

async function codeOf(step: Promise<unknown>) {
  return await step.then(String, (error: unknown) => error instanceof StepError && `${error.kind} ${error.code} ${error.step}`);
}

export default workflow(
  {
    name: "tour",
    input_schema: { type: "object", required: ["big"] },
    sandbox: { park_after: "100ms", placeholders: { TOKEN: "stand-in" } },
    agents: { writer: { model: "script/m", system: "Of ${{ input.big }}." } },
    tools: { shout: { run: "tr a-z A-Z" } },
  },
  async (input: { big: bigint }, ctx) => {
    appendFileSync("starts", "+");
    console.log('{"return": "printed"}');
    const first = await ctx.step("first", () => {
      ctx.log("again");
      return { big: input.big + 2n, random: Math.random(), changed: new Date(0) };
    });
    ctx.log(`first ${first.big} ${first.random} ${typeof first.changed}`, "debug");
    ctx.log("again");

    const keys = new Set<string>();
    const flaky = await ctx.step(
      "flaky",
      ({ number, idempotencyKey }) => {
        keys.add(idempotencyKey);
        if (number < 3) throw new Error("not yet");
        return [number, keys.size];
      },
      { retry: { attempts: 3, delay: 0 } },
    );
    const slow = await codeOf(ctx.step("slow", () => ctx.sandbox.run("flock held sleep 600"), { timeout: 200 }));
    const files = await ctx.step("files / commands", async () => {
      await ctx.sandbox.run(["flock", "held", "true"]);
      await ctx.sandbox.writeFile("in/é.txt", "text");
      await ctx.sandbox.run('cat é.txt - >out; echo " $WORD $TOKEN" >>out; sleep 600 &', { cwd: "in", env: { WORD: "env" }, stdin: " stdin" });
      const failed = await ctx.sandbox.run("echo no >&2; exit 3").catch((error: unknown) => error instanceof CommandError && error.result);
      return [await ctx.sandbox.readFile("in/out"), failed, (await ctx.sandbox.run("kill -9 $$", { check: false })).exit_code];
    });

    const [said, answered, shouted, child] = await Promise.all([
      ctx.agent("say", "writer", "${{ text }}", { conversation: "one", attachments: ctx.run.attachments }),
      ctx.agent("answer", "writer", [{ role: "user", content: "Hello" }], { sandbox: "own" }),
      ctx.tool("shout", "shout", "quiet"),
      ctx.invoke("child", "echo", { big: first.big }, { agents: { helper: "writer" } }),
      ctx.sleep("nap", 1),
    ]);
    const never = await codeOf(ctx.waitForEvent("never", "never", { timeout: "1ms" }));
    const refused = await codeOf(ctx.approval("refuse", "Stop?"));
    const { comment } = await ctx.approval("sign", "Go?", { payload: first.big });
    const event = await ctx.waitForEvent("paid", "payment", { match: { order: 7 } });

    const restarted = (await ctx.sandbox.readBytes("starts")).length > 1;
    ctx.log("again");
    ctx.setMetadata({ big: first.big });
    ctx.emit("toured", { tenant: ctx.run.tenant });
    return { flaky, slow, files, said: said.text, answered: answered.text, shouted, child, never, refused, comment, event, restarted };
  },
);
