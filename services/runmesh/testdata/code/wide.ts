import { StepError, workflow } from "runmesh/code";

// The test's model server counts the calls, and holds some back.
async function visit(name: string) {
  const reply = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${process.env.OPENAI_API_KEY}` },
    body: JSON.stringify({ model: "script/m", messages: [{ role: "user", content: name }] }),
  });
  return JSON.parse(await reply.text()).choices[0].message.content as string;
}

export default workflow(
  { name: "wide-ts", sandbox: { models: ["script/m"] } },
  async ({ names, once }: { names: string[]; once?: boolean }, ctx) => {
    try {
      return await Promise.all(names.map((name) => ctx.step(name, () => visit(name), once ? { on_interrupt: "fail" } : {})));
    } catch (error) {
      if (error instanceof StepError) ctx.log(`caught ${error.kind} ${error.code} ${error.subsystem}`);
      throw error;
    }
  },
);
