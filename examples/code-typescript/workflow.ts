// Finds the primes below a limit in parallel slices, and asks before it writes a long list. From this folder:
//
//   runmesh run workflow.ts --out out
//   runmesh run workflow.ts --out out --input '{"below": 2000000}'
//
// The second stops to ask for your approval. The sandbox needs node, and nothing has to be installed here.
import { workflow } from "runmesh/code";

import { primesBetween } from "./primes.js";

const slices = 4;

export default workflow(
  {
    name: "primes",
    input_schema: { type: "object", properties: { below: { type: "integer", minimum: 3, maximum: 10_000_000 } } },
  },
  async ({ below = 10_000 }: { below?: number }, ctx) => {
    const edge = (i: number) => Math.round((below * i) / slices);
    const found = await Promise.all(
      Array.from({ length: slices }, (_, i) => ctx.step(`slice-${i}`, () => primesBetween(edge(i), edge(i + 1)))),
    );
    const primes = found.flat();
    ctx.log(`found ${primes.length} primes`);

    // A long wait stops the program. It then runs again from the top, where the slices give what they gave before.
    if (primes.length > 100_000) await ctx.approval("long-list", `Write all ${primes.length} primes to a file?`);

    // Outside a step, since the folder for outputs is new each time that the program starts.
    await ctx.sandbox.writeFile(`${process.env.RUNMESH_OUTPUT}/primes.txt`, primes.join("\n") + "\n");
    return { count: primes.length, largest: primes.at(-1) };
  },
);
