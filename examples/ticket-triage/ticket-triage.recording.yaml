schema: runmesh.recording.v1
workflow: ticket-triage
run: run_s2xfyo5rfbtvnmmu57gq3c5v
tenant: default
began: "2026-12-30T05:32:50.991147179Z"
input:
  tickets:
    - id: 1
      body: The invoice shows the wrong amount.
    - id: 2
      body: ""
    - id: 3
      body: Search is slow. Nobody here can work.
history:
- clock: 6.722722ms
- step: complaints
  output:
    - The invoice shows the wrong amount.
    - We would like a refund for last month.
    - The link to reset a password has expired.
    - The export leaves out the last column.
    - Search is slow in the mornings.
  status: completed
- step: tickets
  output:
    - id: 1
      body: The invoice shows the wrong amount.
    - id: 2
      body: ""
    - id: 3
      body: Search is slow. Nobody here can work.
  status: completed
- step: sorted[0].check
  status: skipped
- call: sorted[0].read/turn/0/model
  model: demo/reader
  messages:
    - role: system
      text: |
        You sort a support ticket. It is urgent if the customer cannot work at all.
        Answer with bare JSON, and no code fence:
        {"team": "billing", "accounts" or "product", "urgent": true or false}
    - role: user
      text: The invoice shows the wrong amount.
- step: sorted[1].check
  error:
    kind: workflow
    code: failed
    message: Ticket 2 is empty.
  status: failed
- step: sorted[2].check
  status: skipped
- call: sorted[2].read/turn/0/model
  model: demo/reader
  messages:
    - role: system
      text: |
        You sort a support ticket. It is urgent if the customer cannot work at all.
        Answer with bare JSON, and no code fence:
        {"team": "billing", "accounts" or "product", "urgent": true or false}
    - role: user
      text: Search is slow. Nobody here can work.
- answer: sorted[2].read/turn/0/model
  at: 15.946832ms
  model: demo/reader
  text: "{\"team\":\"product\",\"urgent\":true}"
  finish: end
  usage:
    input_tokens: 62
    output_tokens: 10
- step: sorted[2].read
  output:
    text: "{\"team\":\"product\",\"urgent\":true}"
    json: null
    tool_calls: []
    turns: 1
    usage:
      inputTokens: 62
      outputTokens: 10
      cacheReadTokens: 0
      cacheWriteTokens: 0
      costUsd: 0
    attachments: []
    stop_reason: text
  status: completed
- step: sorted[2].verdict
  output:
    id: 3
    team: product
    urgent: true
  status: completed
- answer: sorted[0].read/turn/0/model
  at: 17.728068ms
  model: demo/reader
  text: "{\"team\":\"billing\",\"urgent\":false}"
  finish: end
  usage:
    input_tokens: 61
    output_tokens: 10
- step: sorted[0].read
  output:
    text: "{\"team\":\"billing\",\"urgent\":false}"
    json: null
    tool_calls: []
    turns: 1
    usage:
      inputTokens: 61
      outputTokens: 10
      cacheReadTokens: 0
      cacheWriteTokens: 0
      costUsd: 0
    attachments: []
    stop_reason: text
  status: completed
- step: sorted[0].verdict
  output:
    id: 1
    team: billing
    urgent: false
  status: completed
- step: sorted
  output:
    - id: 1
      team: billing
      urgent: false
    - error:
        kind: workflow
        code: failed
        message: Ticket 2 is empty.
        step: sorted[1].check
    - id: 3
      team: product
      urgent: true
  status: completed
- step: verdicts
  output:
    - id: 1
      team: billing
      urgent: false
    - id: 3
      team: product
      urgent: true
  status: completed
- step: urgent
  output:
    - 3
  status: completed
- emit: alarm
  type: log.warn
  text: "Urgent tickets: [3]"
- step: alarm
  output: null
  status: completed
end:
  output:
    tickets: 3
    teams:
      billing: 1
      accounts: 0
      product: 1
    urgent:
      - 3
    unread:
      - Ticket 2 is empty.
  status: completed
