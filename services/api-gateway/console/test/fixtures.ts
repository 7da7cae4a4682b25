// The scripted model and the workflows that the tests run.

const words = (letter: string, count: number) => Array.from({ length: count }, (_, index) => `${letter}${index + 1}x`);

/** What the model streams before its tool call, and after it. No word comes twice. */
export const opening = words("a", 30);
export const closing = words("b", 50);

export const markup = `<img src="/x" onerror="document.title='ran'"> <script>document.title='ran'</script>`;

const script = {
  clerk: [
    { text: opening.join(" "), delay: "40ms", calls: [{ tool: "refund", with: { cents: 2500 } }] },
    { text: `${closing.join(" ")} ${markup} ![pixel](http://127.0.0.1:1/pixel.png)`, delay: "40ms" },
  ],
  editor: [
    { calls: [{ tool: "edit_file", with: { path: "a.txt", old: "one\ntwo\n", new: "one\nthree\n" } }] },
    { calls: [{ tool: "ask_user", with: { question: "Where to?", choices: ["Europe", "Asia"] } }] },
    { text: "${{ toJSON(results[0]) }}" },
  ],
};

export const files = {
  "script.yaml": JSON.stringify(script),
  "runmesh.yaml": `
models:
  providers: {demo: {kind: script, file: script.yaml}}
  prices: {"demo/*": {input: 3, output: 15}}
`,
};

export const workflows = [
  `
name: support
input_schema: {type: object, required: [message], properties: {message: {type: string}}}
tools:
  refund: {worker: billing, description: Pays money back., input_schema: {type: object}}
agents:
  clerk: {model: demo/clerk, tools: [refund], require_approval: [refund]}
steps:
  - {id: reply, agent: clerk, prompt: "\${{ input.message }}"}
`,
  `
name: order
input_schema:
  type: object
  required: [account, lines]
  definitions:
    line: {type: object, required: [sku], properties: {sku: {type: string}, gift: {type: boolean, default: false}}}
  properties:
    account: {type: integer}
    speed: {enum: [slow, fast], default: slow}
    lines: {type: array, items: {$ref: "#/definitions/line"}}
    address: {type: object, properties: {city: {type: string}}}
    note: {type: string}
steps: [{id: note, log: ordered}]
`,
  `
name: edit
agents:
  editor: {model: demo/editor, tools: [edit_file, ask_user], require_approval: [edit_file]}
steps: [{id: work, agent: editor, prompt: Go.}]
output: \${{ steps.work.text }}
`,
  "{name: gate, steps: [{id: sign-off, approval: {message: Ship it}}]}",
];
