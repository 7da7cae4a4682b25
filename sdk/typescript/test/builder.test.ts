import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Code, expr, literal, step, tool, workerTools, workflow } from "runmesh";
import { z } from "zod";
import { Mesh, status } from "./mesh.js";

const server = await Mesh.start();
const mesh = server.client();

test("the mesh accepts a file with every top-level key, every kind of step and every key of a step", async () => {
  await mesh.register(workflow("child", { roles: ["checker"], steps: [step("check").agent("checker", "Check")] }));
  await mesh.register(workflow("library", { tools: { now: { run: "date" } } }));
  const charge = tool({
    name: "charge",
    input: z.object({ cents: z.int64() }),
    onInterrupt: "retry",
    handler: () => null,
  });
  const first = step("first").set({ a: [1] });
  const file = workflow("everything", {
    $schema: "workflow.schema.json",
    version: "1",
    description: "All of it",
    input_schema: z.object({
      mail: z.email(),
      id: z.uuid(),
      at: z.iso.datetime(),
      host: z.hostname(),
      face: z.emoji(),
    }),
    output_schema: { type: "object" },
    timeout: "1h",
    retry: { attempts: 2, if: "error.code == 'timeout'" },
    budget: { usd: 1 },
    concurrency: { key: expr("input.id"), limit: 2 },
    triggers: [{ webhook: { signature: "github", secret: "HOOK" } }],
    redact: { keys: ["mail"] },
    sandbox: { network: { allow: ["example.com"] }, memory: "512MiB" },
    uses: ["library"],
    roles: ["boss"],
    agents: { writer: { model: "default", tools: ["charge", "now"], output_schema: z.object({ title: z.string() }) } },
    tools: { ...workerTools("billing", [charge]), count: { run: "wc -c", input_schema: z.object({}) } },
    mcp: { notes: { command: "notes" } },
    steps: [
      first.label("First").group("start").outputSchema(z.object({})),
      step("run")
        .run("cat", { stdin: first.output("a[0]"), env: { A: "b" } })
        .ownSandbox()
        .onInterrupt("retry"),
      step("tool").tool(charge, { cents: 5 }).retry(3).timeout("30s").continueOnError().dependsOn(first),
      step("agent")
        .agent("writer", { messages: [{ role: "user", content: "Write" }] })
        .review("output.text != ''"),
      step("code").code({ language: "typescript", bundle: "export {}" }, { a: 1 }).unless(true),
      step("workflow").workflow("child", {}, { agents: { checker: "writer" } }),
      step("sequence").sequence([step("sleep").sleep("1s"), { id: "plain", log: "As a file has it" }]),
      step("parallel").parallel([step("wait").wait("go", { match: { a: 1 } })], { strategy: "race" }),
      step("branch").branch([{ when: "true", do: [step("fail").fail("No")] }, { do: [step("emit").emit("seen")] }]),
      step("loop").loop({ while: "pass.index < 2", max: 3 }, [step("log").log("Again", { level: "debug" })]),
      step("map").map([1, 2], [step("metadata").metadata({ last: expr("item") })], { concurrency: 1 }),
      step("approval").approval("Go on?", { approvers: ["release"] }),
    ],
    on_complete: [step("a").log("Done")],
    on_error: [step("b").log("Failed")],
    finally: [step("c").log("Ended")],
    output: {},
  });
  assert.equal((await mesh.register(file)).version, "1");

  interface Part {
    properties: object;
    oneOf: { $ref: string }[];
  }
  const schema = JSON.parse(readFileSync("workflow.schema.json", "utf8")) as Part & { definitions: { step: Part } };
  assert.deepEqual(Object.keys(file).sort(), Object.keys(schema.properties).sort());
  const kinds = schema.definitions.step.oneOf.map(({ $ref }) => $ref.replace(/.*\/(.*)_step/, "$1"));
  assert.deepEqual(
    kinds.filter((kind) => !(kind in step("any"))),
    [],
  );
  const text = JSON.stringify(file.steps);
  const keys = [...kinds, ...Object.keys(schema.definitions.step.properties)];
  assert.deepEqual(
    keys.filter((key) => !text.includes(`"${key}":`)),
    [],
  );
});

test("conditions, order and outputs mean what they say", async () => {
  const text = 'tab\t "quoted" \\ \u2028 \u0085 \u007f 😀 # no';
  const items = step("the-items").set([1, 2, 3]);
  const doubled = step("doubled").map(items.output(), [step("double").set(expr("item * 2"))]);
  const file = workflow("flow", {
    input_schema: z.object({ a: z.boolean(), b: z.boolean() }),
    steps: [
      doubled.dependsOn(items),
      items.dependsOn(),
      step("both").set(text).when("input.a || false").unless("${{ input.b }}"),
      step("case").branch([{ when: "input.b", do: [step("x").set("b")] }, { do: [step("y").set(2n ** 63n - 1n)] }]),
      step("passes")
        .loop({ until: "pass.index == 1" }, [step("index").set(expr("pass.index"))])
        .dependsOn("case", doubled),
    ],
    output: [doubled.output("[2]"), expr("steps.both"), expr("steps.case"), expr("steps.passes.results")],
  });
  const flow = await mesh.register(file);
  assert.deepEqual(await mesh.startAndWait(flow, { a: true, b: false }), [6, text, 2n ** 63n - 1n, [0, 1]]);
  assert.deepEqual(await mesh.startAndWait(flow, { a: true, b: true }), [6, null, "b", [0, 1]]);
  await assert.rejects(mesh.start(flow, { a: 1 }), status(Code.InvalidArgument));
});

test("a tool's JSON Schema comes from zod", () => {
  const input = z.object({ id: z.bigint().describe("The order"), code: z.string().regex(/^a+$/).default("a") });
  const { find } = workerTools("shop", [tool({ name: "find", description: "Finds", input, handler: () => null })]);
  assert.deepEqual(JSON.parse(JSON.stringify(find)), {
    worker: "shop",
    description: "Finds",
    input_schema: {
      type: "object",
      properties: {
        id: { type: "integer", description: "The order" },
        code: { type: "string", pattern: "^a+$", default: "a" },
      },
      required: ["id"],
    },
  });
  const dated = tool({ name: "dated", input: z.object({ at: z.date() }), handler: () => null });
  assert.throws(() => workerTools("shop", [dated]), /the tool "dated" has a schema with no JSON form: Date/);
});

test("mistakes do not compile, and are explained where there is no compiler", async () => {
  // @ts-expect-error The step has no kind.
  assert.throws(() => workflow("a", { steps: [step("bare")] }), /the step "bare" has no kind/);
  // @ts-expect-error The key is misspelt.
  const file = workflow("a", { agents: { a: { model: "default", max_turn: 1 } } });
  await assert.rejects(mesh.register(file), /did you mean "max_turns"/);
  // @ts-expect-error It is not registered.
  await assert.rejects(mesh.start(file), /register the workflow "a" first/);
});

test("a literal stays text", async () => {
  const text = "${{ input }} costs $' and ${{";
  const copy = step("copy").set(literal(text));
  const file = await mesh.register(workflow("literal", { steps: [copy], output: copy.output() }));
  assert.equal(await mesh.startAndWait(file), text);
});
