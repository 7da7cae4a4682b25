name: http
mcp:
  web: {url: "http://ADDRESS/mcp"}
agents:
  clerk: {model: scripted/m, tools: ["web.*"], require_approval: [web.toggle-subscriber-updates]}
steps:
  - {id: first, tool: web.toggle-subscriber-updates}
  - {id: work, agent: clerk, prompt: Go.}
  - {id: sum, tool: web.get-sum, with: {a: 2, b: 40}}
output: {first: "${{ steps.first.startsWith('Started') }}", sum: "${{ steps.sum }}"}
