# What the models have Claude Code and Codex do in workflow.yaml.
claude-code-edits:
  - {thinking: Hm., text: Let me look., calls: [{tool: Read, with: {file_path: /workspace/repo/code.txt}}]}
  - calls: [{tool: Edit, with: {file_path: /workspace/repo/code.txt, old_string: old, new_string: new}}]
  - calls: [{tool: Bash, with: {command: cat code.txt; exit 3}}]
  - text: &edited "${{ results[0] }} ${{ prompt }}"
codex-edits:
  - {thinking: Hm., text: Let me look., calls: [{tool: exec_command, with: {cmd: cat code.txt}}]}
  - calls: [{tool: exec_command, with: {cmd: "apply_patch <<'END'\n*** Begin Patch\n*** Update File: code.txt\n@@\n-old\n+new\n*** End Patch\nEND"}}]
  - calls: [{tool: exec_command, with: {cmd: cat code.txt; exit 3}}]
  - text: *edited

# With a model that it knows by name, each program uses more of its vendor's API. Claude Code's sub-agent
# plays the same turns, and is told apart by its prompt.
claude-sonnet-4-5:
  - calls: [{tool: Glob, with: {pattern: "*.txt"}}, {tool: Grep, with: {pattern: new}}]
  - calls:
      - {tool: Bash, with: {command: "${{ prompt.contains('Below.') ? 'touch known' : 'true' }}"}}
      - {tool: Agent, with: "${{ prompt.contains('Below.') ? {} : {'description': 'Go below', 'prompt': 'Below.', 'subagent_type': 'general-purpose'} }}"}
  - text: "${{ prompt.contains('Below.') ? 'Done below.' : 'Done.' }}"
gpt-6-sol:
  - calls: [{tool: exec, with: {input: 'text(await tools.exec_command({cmd: "touch known"}))'}}]
  - text: Done.

# Each program has a notion of harmless commands, and must ask about those too.
claude-code-gated:
  - calls: [{tool: Bash, with: {command: cat code.txt}}]
  - calls: [{tool: Bash, with: {command: touch wanted}}]
  - calls: [{tool: Bash, with: {command: touch draft}}]
  - calls: [{tool: Bash, with: {command: touch unwanted}}]
  - text: "${{ results[0] }}"
codex-gated:
  - calls: [{tool: exec_command, with: {cmd: cat code.txt}}]
  - calls: [{tool: exec_command, with: {cmd: touch wanted}}]
  - calls: [{tool: exec_command, with: {cmd: touch draft}}]
  - calls: [{tool: exec_command, with: {cmd: touch unwanted}}]
  - text: "${{ prompt }}"

claude-code-mcp:
  - calls: [{tool: mcp__my-notes__note_add, with: {text: unwanted}}, {tool: mcp__my-notes__note_add, with: {text: one}}]
  - calls: [{tool: mcp__remote__note_add, with: {text: two}}]
  - text: "${{ results[0] }}"
codex-mcp:
  - calls: [{tool: mcp__my_notes__note_add, with: {text: unwanted}}, {tool: mcp__my_notes__note_add, with: {text: one}}]
  - calls: [{tool: mcp__remote__note_add, with: {text: two}}]
  - text: "${{ results[0] }}"

claude-code-talks: &talks
  - text: "First ${{ system.split('Your word is ')[1].split('.')[0] }}: ${{ prompt }}"
  - text: "Second ${{ system.split('Your word is ')[1].split('.')[0] }}."
  - text: "Third ${{ system.split('Your word is ')[1].split('.')[0] }}."
codex-talks: *talks

claude-code-rounds:
  - &claude-counts {calls: [{tool: Bash, with: {command: "true"}}]}
  - *claude-counts
  - text: "STATUS: continue"
  - text: "Finished.\nSTATUS: done"
codex-rounds:
  - &codex-counts {calls: [{tool: exec_command, with: {cmd: "true"}}]}
  - *codex-counts
  - text: "STATUS: continue"
  - text: "Finished.\nSTATUS: done"

claude-code-analyzes:
  - calls: [{tool: Write, with: {file_path: /workspace/repo/written, content: x}}]
  - calls: [{tool: Bash, with: {command: mv code.txt moved}}]
  - text: Read.
codex-analyzes:
  - calls: [{tool: exec_command, with: {cmd: "apply_patch <<'END'\n*** Begin Patch\n*** Add File: written\n+x\n*** End Patch\nEND"}}]
  - calls: [{tool: exec_command, with: {cmd: mv code.txt moved}}]
  - text: Read.

claude-code-spends: [*claude-counts, *claude-counts, *claude-counts, *claude-counts, {text: Never.}]
codex-spends: [*codex-counts, *codex-counts, *codex-counts, *codex-counts, {text: Never.}]

claude-code-waits:
  - calls: [{tool: Bash, with: {command: &hold "flock held sh -c 'echo > begun; sleep 600'"}}]
codex-waits:
  - calls: [{tool: exec_command, with: {cmd: *hold}}]

claude-code-crashes:
  - calls: [{tool: Bash, with: {command: echo once >> log}}]
  - calls: [{tool: Bash, with: {command: touch unwanted}}]
  - &carries-on {text: "${{ prompt }}"}
  - *carries-on
codex-crashes:
  - calls: [{tool: exec_command, with: {cmd: echo once >> log}}]
  - calls: [{tool: exec_command, with: {cmd: touch unwanted}}]
  - *carries-on
  - *carries-on
