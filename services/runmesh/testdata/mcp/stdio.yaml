name: stdio
mcp:
  everything: {command: node_modules/.bin/mcp-server-everything, args: [stdio], env: {MARK: "it's set"}}
  fs: {command: node_modules/.bin/mcp-server-filesystem, args: [/workspace]}
agents:
  clerk: {model: scripted/m, tools: ["fs.*", everything.get-tiny-image], require_approval: [fs.write_file], tool_timeout: 2m}
steps:
  - id: install
    run: |
      tar -xzf /mnt/files/servers.tgz
      if [ -f /mnt/files/node ]; then install /mnt/files/node /usr/local/bin; fi
  - {id: env, tool: everything.get-env}
  - {id: weather, tool: everything.get-structured-content, with: {location: Chicago}}
  - {id: links, tool: everything.get-resource-links, with: {count: 1}}
  - {id: outside, tool: fs.read_text_file, with: {path: /etc/passwd}, continue_on_error: true}
  - {id: work, agent: clerk, prompt: Go.}
  - {id: shell, run: cat note.txt}
  - {id: read, tool: fs.read_text_file, with: {path: /workspace/note.txt}}
output:
  mark: ${{ steps.env.MARK }}
  weather: ${{ has(steps.weather.humidity) }}
  link: ${{ steps.links.contains('"uri":"demo://') }}
  outside: ${{ steps.outside.error.message.contains('Access denied') }}
  shell: ${{ steps.shell.stdout }}
  read: ${{ steps.read.content }}
