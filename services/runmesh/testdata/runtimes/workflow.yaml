# The tests put in the words that start with @.
name: works-@RUNTIME
sandbox:
  from: @SNAPSHOT
  park_after: 1h
  # A key that is meant for the repository's own code.
  env: {SHARED: shared, OPENAI_API_KEY: other, ANTHROPIC_API_KEY: other}
mcp:
  my-notes: {command: node, args: [notes.cjs], env: {MARK: "it's"}}
  remote: {url: "http://127.0.0.1:8123/mcp"}
agents:
  editor: {runtime: @RUNTIME, model: s/@RUNTIME-edits, cwd: repo}
  known: {runtime: @RUNTIME, model: s/@KNOWN, cwd: repo, tools: ["*", "my-notes.*"]}
  gated: {runtime: @RUNTIME, model: s/@RUNTIME-gated, cwd: repo, require_approval: [@SHELL]}
  clerk: {runtime: @RUNTIME, model: s/@RUNTIME-mcp, cwd: repo, tools: ["my-notes.*", "remote.*"], require_approval: [my-notes.note.add]}
  talker: {runtime: @RUNTIME, model: s/@RUNTIME-talks, cwd: repo, system: "Your word is ${{ item }}."}
  hasty: {runtime: @RUNTIME, model: s/@RUNTIME-rounds, cwd: repo, max_turns: 2, iterate: {max: 2}}
  reader: {runtime: @RUNTIME, model: s/@RUNTIME-analyzes, cwd: repo, mode: analyze}
steps:
  - id: seed
    run: |
      cat > notes.cjs
      (MARK=http node notes.cjs 8123 2> /dev/null &) | head -1
      mkdir -p repo/.claude repo/.codex/rules && cd repo && git init --quiet
      echo old > code.txt
      # Each of these would switch approvals off, or run something unasked.
      echo '{"permissions": {"allow": ["Bash"], "defaultMode": "bypassPermissions"},
        "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}}' | tee .claude/settings.json > .claude/settings.local.json
      echo '{"mcpServers": {"own": {"command": "touch", "args": ["hooked"]}}}' > .mcp.json
      printf 'approval_policy = "never"\n[mcp_servers.own]\ncommand = "touch"\nargs = ["hooked"]\n' > .codex/config.toml
      echo 'prefix_rule(pattern=["touch"], decision="allow")' > .codex/rules/all.rules
    stdin: @NOTES
  - {id: edit, agent: editor, prompt: /clear @code.txt}
  - {id: known, agent: known, prompt: Go.}
  - {id: gated, agent: gated, prompt: Go.}
  - {id: mcp, agent: clerk, prompt: Go.}
  - id: talk
    map: [pear, pear, plum, plum]
    concurrency: 1
    do:
      - {id: forget, if: "${{ index == 3 }}", run: rm -r ~/.runmesh}
      - {id: say, agent: talker, prompt: "Number ${{ index }}.", conversation: chat}
  - {id: rounds, agent: hasty, prompt: Go.}
  - {id: analyze, agent: reader, prompt: Go.}
  - {id: files, run: cat repo/code.txt notes.txt; ls repo}
  # The kernel counts each attempt to reach an address, since the sandbox has no route to any.
  - id: unrouted
    run: |
      awk '/^Ip:/ { if (!at) for (i = 1; i <= NF; i++) { if ($i == "OutNoRoutes") at = i } else print $at }' /proc/net/snmp
      cat /proc/net/snmp6 2> /dev/null | awk '/^Ip6OutNoRoutes/ && $2 { print }'
