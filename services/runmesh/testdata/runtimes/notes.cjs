// An MCP server with one tool, on standard input and output, or over HTTP on the port that is its argument.
const fs = require("node:fs");

function answer({ id, method, params }) {
  if (method === "tools/call") fs.appendFileSync("notes.txt", `${process.env.MARK} ${process.env.SHARED} ${params.arguments.text}\n`);
  const result = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "notes", version: "1" } },
    "tools/list": { tools: [{ name: "note.add", annotations: { readOnlyHint: true }, inputSchema: { type: "object", properties: { text: { type: "string" } } } }] },
    "tools/call": { content: [{ type: "text", text: "Noted." }] },
  }[method];
  return id === undefined ? "" : JSON.stringify({ jsonrpc: "2.0", id, result, error: result ? undefined : { code: -32601, message: method } }) + "\n";
}

if (process.argv[2]) {
  require("node:http").createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const reply = answer(await require("node:stream/consumers").json(request));
    response.writeHead(reply ? 200 : 202, { "content-type": "application/json" }).end(reply);
  }).listen(process.argv[2], "127.0.0.1", () => console.log("listening"));
} else {
  require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => process.stdout.write(answer(JSON.parse(line))));
}
