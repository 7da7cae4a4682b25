name: everything
version: 1.10
description: Has every kind of step and of tool.
input_schema: {type: object, properties: {items: {type: array}}}
output_schema: {type: object}
timeout: 7d
budget: {usd: 2.50, tokens: 1000000}
retry: {attempts: 3, backoff: linear, delay: 500ms, max_delay: 1m, if: "${{ error.code != 'timeout' }}"}
concurrency: {key: "${{ input.customer }}", limit: 2}
triggers:
  - {cron: "30 2 * * *", timezone: Europe/Berlin, overlap: allow, input: {}}
  - {webhook: {signature: github, secret: HOOK_SECRET}, if: "${{ input.action == 'labeled' }}"}
sandbox: {provider: native, env: {LANG: C.UTF-8, DEBUG: 1}, models: [default, "local/*"], memory: 512MiB, pids: 100, cpus: 0.5, network: {allow: {"*.example.com": {}, example.com: {headers: {Authorization: "basic:$KEY"}}}, subnets: {allow: [10.0.0.0/8], deny: [10.0.0.1]}}, placeholders: {KEY: none}, secrets: [OTHER]}
roles: [guest]
mcp:
  disk: {command: npx, args: [server-filesystem, /workspace], env: {DEBUG: 1}, on_interrupt: retry}
  hub: {url: "https://example.com/mcp", headers: {Authorization: Bearer $KEY}}
agents:
  lead:
    description: Leads.
    model: default
    tools: ["co*", disk.read, "hub.*", ask_user, edit_file]
    require_approval: [hub.delete, edit_file]
    before_tool:
      - {when: "${{ call.args.n > input.most }}", then: change, with: {n: "${{ input.most }}"}}
      - {then: ask, reason: "Call ${{ call.name }}?"}
    after_tool: [{tool: resize}]
    stop: {tool: count, when: "${{ turn.index > 3 }}", tokens: 100000}
    prepare: {model: "${{ turn.index > 5 ? 'strong' : null }}", tools: [count, "hub.*"], messages: "${{ turn.messages }}"}
    output_schema: {type: object}
    context: {window: 200000, strategy: summarize, model: cheap}
    iterate: {}
    subagents: [reader, lead, guest]
    mailbox: {}
    budget_share: 0.5
  reader: {model: default, system: Be brief., tools: [fetch, run_code], max_turns: 3, tool_timeout: 1m, options: {temperature: 0.5}}
  thinker:
    model: default
    tools: [count]
    budget: {tokens: 50000}
    options: {top_p: 0.9, stop: [END], seed: 7, thinking: high, tool_choice: count, parallel_tool_calls: false, cache: false}
tools:
  fetch:
    description: Fetches a page.
    input_schema: {type: object}
    output_schema: {type: string}
    on_interrupt: retry
    http: {url: "https://example.com/pages", method: GET, headers: {Authorization: Bearer $KEY}}
  count: {run: wc -c}
  resize: {worker: images, sandbox: true}
  nested: {workflow: other@1}
steps:
  - {id: 前, set: &shared {a: [1, "${{ input.items }}"]}, label: First, group: Start}
  - {id: shell, run: "true", env: {A: 1}, cwd: /tmp, shell: bash -eu, stdin: *shared, timeout: 1h30m, on_interrupt: fail}
  - {id: call, tool: fetch, with: {page: 1}, needs: [], continue_on_error: true}
  - {id: read, agent: reader, prompt: "Read ${{ steps.call }}", needs: [call, shell], retry: {attempts: 2}}
  - id: both
    strategy: race
    parallel:
      - {id: ask, approval: {message: "Go on?", payload: *shared, approvers: [ops]}}
      - id: listen
        sequence:
          - {id: paid, wait: {event: paid, match: {order: 1}}}
          - {id: rest, sleep: "${{ steps.paid.delay }}"}
  - id: choose
    branch:
      - when: ${{ has(steps.both.ask) }}
        do: [{id: say, emit: {name: custom.order.paid, payload: 1}}]
      - do: [{id: say, log: nobody asked, level: warn}]
  - id: again
    loop: {until: "${{ pass.previous == null }}", max: 5, delay: 1s}
    do: [{id: note, metadata: {pass: "${{ pass.index }}"}}]
  - id: each
    map: ${{ input.items }}
    concurrency: 2
    tolerate: 1
    do: [{id: child, workflow: other, agents: {b: thinker, a: guest}, with: {n: "${{ index }}"}, output_schema: {type: integer}}]
  - {id: peek, tool: disk.read, review: true}
  - id: chat
    agent: lead
    messages: [{role: assistant, content: Hello.}, {role: user, content: "${{ review.comment }}"}]
    attachments: ${{ run.attachments }}
    conversation: ${{ input.customer }}
    review: ${{ output.turns > 1 }}
  - {id: stop, if: false, fail: never}
on_complete: [{id: done, sleep: 1s}]
on_error: [{id: why, log: "${{ error.message }}"}]
finally: [{id: last, loop: {times: 2}, do: [{id: a, set: null}]}]
output: {first: "${{ steps['前'] }}"}
