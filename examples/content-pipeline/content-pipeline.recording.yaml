schema: runmesh.recording.v1
workflow: content-pipeline
run: run_snp7bjib5lr4xysns2iqgjvs
tenant: default
began: "2026-12-30T05:32:55.013750727Z"
input: {}
history:
- clock: 5.714ms
- step: topic
  output: keeping a sourdough starter
  status: completed
- emit: label
  type: metadata
  payload:
    topic: keeping a sourdough starter
- step: label
  output: null
  status: completed
- call: plan/turn/0/model
  model: demo/planner
  messages:
    - role: system
      text: |
        You plan a short article on the topic that you are given, in three sections.
        Answer with bare JSON, and no code fence: {"title": TEXT, "headings": [TEXT, TEXT, TEXT]}
    - role: user
      text: keeping a sourdough starter
- answer: plan/turn/0/model
  at: 15.496283ms
  model: demo/planner
  text: "{\"title\":\"A short guide to keeping a sourdough starter\",\"headings\":[\"Why it matters\",\"How to begin\",\"What goes wrong\"]}"
  finish: end
  usage:
    input_tokens: 54
    output_tokens: 32
- step: plan
  output:
    text: "{\"title\":\"A short guide to keeping a sourdough starter\",\"headings\":[\"Why it matters\",\"How to begin\",\"What goes wrong\"]}"
    json: null
    tool_calls: []
    turns: 1
    usage:
      inputTokens: 54
      outputTokens: 32
      cacheReadTokens: 0
      cacheWriteTokens: 0
      costUsd: 0
    attachments: []
    stop_reason: text
  status: completed
- step: outline
  output:
    title: A short guide to keeping a sourdough starter
    headings:
      - Why it matters
      - How to begin
      - What goes wrong
  status: completed
- call: sections[0].write/turn/0/model
  model: demo/writer
  messages:
    - role: system
      text: You write one paragraph for a section of an article. Give only the paragraph.
    - role: user
      text: |
        Article: A short guide to keeping a sourdough starter
        Section: Why it matters
- call: sections[1].write/turn/0/model
  model: demo/writer
  messages:
    - role: system
      text: You write one paragraph for a section of an article. Give only the paragraph.
    - role: user
      text: |
        Article: A short guide to keeping a sourdough starter
        Section: How to begin
- call: sections[2].write/turn/0/model
  model: demo/writer
  messages:
    - role: system
      text: You write one paragraph for a section of an article. Give only the paragraph.
    - role: user
      text: |
        Article: A short guide to keeping a sourdough starter
        Section: What goes wrong
- answer: sections[2].write/turn/0/model
  at: 300.295536ms
  model: demo/writer
  text: This is where a real model explains what goes wrong.
  finish: end
  usage:
    input_tokens: 44
    output_tokens: 15
- answer: sections[1].write/turn/0/model
  at: 300.295536ms
  model: demo/writer
  text: This is where a real model explains how to begin.
  finish: end
  usage:
    input_tokens: 43
    output_tokens: 14
- step: sections[1].write
  output:
    text: This is where a real model explains how to begin.
    json: null
    tool_calls: []
    turns: 1
    usage:
      inputTokens: 43
      outputTokens: 14
      cacheReadTokens: 0
      cacheWriteTokens: 0
      costUsd: 0
    attachments: []
    stop_reason: text
  status: completed
- step: sections[1].section
  output: |-
    ## How to begin

    This is where a real model explains how to begin.
  status: completed
- step: sections[2].write
  output:
    text: This is where a real model explains what goes wrong.
    json: null
    tool_calls: []
    turns: 1
    usage:
      inputTokens: 44
      outputTokens: 15
      cacheReadTokens: 0
      cacheWriteTokens: 0
      costUsd: 0
    attachments: []
    stop_reason: text
  status: completed
- step: sections[2].section
  output: |-
    ## What goes wrong

    This is where a real model explains what goes wrong.
  status: completed
- answer: sections[0].write/turn/0/model
  at: 302.464589ms
  model: demo/writer
  text: This is where a real model explains why it matters.
  finish: end
  usage:
    input_tokens: 44
    output_tokens: 15
- step: sections[0].write
  output:
    text: This is where a real model explains why it matters.
    json: null
    tool_calls: []
    turns: 1
    usage:
      inputTokens: 44
      outputTokens: 15
      cacheReadTokens: 0
      cacheWriteTokens: 0
      costUsd: 0
    attachments: []
    stop_reason: text
  status: completed
- step: sections[0].section
  output: |-
    ## Why it matters

    This is where a real model explains why it matters.
  status: completed
- step: sections
  output:
    - |-
      ## Why it matters

      This is where a real model explains why it matters.
    - |-
      ## How to begin

      This is where a real model explains how to begin.
    - |-
      ## What goes wrong

      This is where a real model explains what goes wrong.
  status: completed
- step: draft
  output: |-
    # A short guide to keeping a sourdough starter

    ## Why it matters

    This is where a real model explains why it matters.

    ## How to begin

    This is where a real model explains how to begin.

    ## What goes wrong

    This is where a real model explains what goes wrong.
  status: completed
- step: polish[0].text
  output: |-
    # A short guide to keeping a sourdough starter

    ## Why it matters

    This is where a real model explains why it matters.

    ## How to begin

    This is where a real model explains how to begin.

    ## What goes wrong

    This is where a real model explains what goes wrong.
  status: completed
- call: polish[0].review/turn/0/model
  model: demo/critic
  messages:
    - role: system
      text: |
        You review an article. It is ready once it is clear and ends with a summary.
        Answer with bare JSON, and no code fence: {"ready": true or false, "advice": ONE LINE}
    - role: user
      text: |-
        # A short guide to keeping a sourdough starter

        ## Why it matters

        This is where a real model explains why it matters.

        ## How to begin

        This is where a real model explains how to begin.

        ## What goes wrong

        This is where a real model explains what goes wrong.
- answer: polish[0].review/turn/0/model
  at: 309.436553ms
  model: demo/critic
  text: "{\"ready\":false,\"advice\":\"End with a summary.\"}"
  finish: end
  usage:
    input_tokens: 112
    output_tokens: 13
- step: polish[0].review
  output:
    text: "{\"ready\":false,\"advice\":\"End with a summary.\"}"
    json: null
    tool_calls: []
    turns: 1
    usage:
      inputTokens: 112
      outputTokens: 13
      cacheReadTokens: 0
      cacheWriteTokens: 0
      costUsd: 0
    attachments: []
    stop_reason: text
  status: completed
- step: polish[0].verdict
  output:
    ready: false
    advice: End with a summary.
  status: completed
- call: polish[0].revise/turn/0/model
  model: demo/editor
  messages:
    - role: system
      text: You follow the advice on the first line, and give back the whole article below it, revised.
    - role: user
      text: |-
        End with a summary.
        # A short guide to keeping a sourdough starter

        ## Why it matters

        This is where a real model explains why it matters.

        ## How to begin

        This is where a real model explains how to begin.

        ## What goes wrong

        This is where a real model explains what goes wrong.
- answer: polish[0].revise/turn/0/model
  at: 977.450342ms
  model: demo/editor
  text: |-
    # A short guide to keeping a sourdough starter

    ## Why it matters

    This is where a real model explains why it matters.

    ## How to begin

    This is where a real model explains how to begin.

    ## What goes wrong

    This is where a real model explains what goes wrong.

    ## Summary

    Start small, and change one thing at a time.
  finish: end
  usage:
    input_tokens: 98
    output_tokens: 82
- step: polish[0].revise
  output:
    text: |-
      # A short guide to keeping a sourdough starter

      ## Why it matters

      This is where a real model explains why it matters.

      ## How to begin

      This is where a real model explains how to begin.

      ## What goes wrong

      This is where a real model explains what goes wrong.

      ## Summary

      Start small, and change one thing at a time.
    json: null
    tool_calls: []
    turns: 1
    usage:
      inputTokens: 98
      outputTokens: 82
      cacheReadTokens: 0
      cacheWriteTokens: 0
      costUsd: 0
    attachments: []
    stop_reason: text
  status: completed
- step: polish[0].result
  output:
    ready: false
    text: |-
      # A short guide to keeping a sourdough starter

      ## Why it matters

      This is where a real model explains why it matters.

      ## How to begin

      This is where a real model explains how to begin.

      ## What goes wrong

      This is where a real model explains what goes wrong.

      ## Summary

      Start small, and change one thing at a time.
  status: completed
- step: polish[1].text
  output: |-
    # A short guide to keeping a sourdough starter

    ## Why it matters

    This is where a real model explains why it matters.

    ## How to begin

    This is where a real model explains how to begin.

    ## What goes wrong

    This is where a real model explains what goes wrong.

    ## Summary

    Start small, and change one thing at a time.
  status: completed
- call: polish[1].review/turn/0/model
  model: demo/critic
  messages:
    - role: system
      text: |
        You review an article. It is ready once it is clear and ends with a summary.
        Answer with bare JSON, and no code fence: {"ready": true or false, "advice": ONE LINE}
    - role: user
      text: |-
        # A short guide to keeping a sourdough starter

        ## Why it matters

        This is where a real model explains why it matters.

        ## How to begin

        This is where a real model explains how to begin.

        ## What goes wrong

        This is where a real model explains what goes wrong.

        ## Summary

        Start small, and change one thing at a time.
- answer: polish[1].review/turn/0/model
  at: 984.324353ms
  model: demo/critic
  text: "{\"ready\":true,\"advice\":\"None.\"}"
  finish: end
  usage:
    input_tokens: 127
    output_tokens: 10
- step: polish[1].review
  output:
    text: "{\"ready\":true,\"advice\":\"None.\"}"
    json: null
    tool_calls: []
    turns: 1
    usage:
      inputTokens: 127
      outputTokens: 10
      cacheReadTokens: 0
      cacheWriteTokens: 0
      costUsd: 0
    attachments: []
    stop_reason: text
  status: completed
- step: polish[1].verdict
  output:
    ready: true
    advice: None.
  status: completed
- step: polish[1].revise
  status: skipped
- step: polish[1].result
  output:
    ready: true
    text: |-
      # A short guide to keeping a sourdough starter

      ## Why it matters

      This is where a real model explains why it matters.

      ## How to begin

      This is where a real model explains how to begin.

      ## What goes wrong

      This is where a real model explains what goes wrong.

      ## Summary

      Start small, and change one thing at a time.
  status: completed
- step: polish
  output:
    iterations: 2
    exit_reason: until
    last:
      ready: true
      text: |-
        # A short guide to keeping a sourdough starter

        ## Why it matters

        This is where a real model explains why it matters.

        ## How to begin

        This is where a real model explains how to begin.

        ## What goes wrong

        This is where a real model explains what goes wrong.

        ## Summary

        Start small, and change one thing at a time.
    results:
      - ready: false
        text: |-
          # A short guide to keeping a sourdough starter

          ## Why it matters

          This is where a real model explains why it matters.

          ## How to begin

          This is where a real model explains how to begin.

          ## What goes wrong

          This is where a real model explains what goes wrong.

          ## Summary

          Start small, and change one thing at a time.
      - ready: true
        text: |-
          # A short guide to keeping a sourdough starter

          ## Why it matters

          This is where a real model explains why it matters.

          ## How to begin

          This is where a real model explains how to begin.

          ## What goes wrong

          This is where a real model explains what goes wrong.

          ## Summary

          Start small, and change one thing at a time.
  status: completed
- ask: sign-off
  type: step
  text: "Release \"A short guide to keeping a sourdough starter\"?"
  payload:
    reviews: 2
    article: |-
      # A short guide to keeping a sourdough starter

      ## Why it matters

      This is where a real model explains why it matters.

      ## How to begin

      This is where a real model explains how to begin.

      ## What goes wrong

      This is where a real model explains what goes wrong.

      ## Summary

      Start small, and change one thing at a time.
- decide: sign-off
  at: 1.09356027s
  decision: approved
  by: operator
  comment: Good to go.
  data: null
- step: sign-off
  output:
    approved: true
    approver: operator
    comment: Good to go.
    data: null
  status: completed
- emit: release
  type: custom.article.released
  payload:
    article: |-
      # A short guide to keeping a sourdough starter

      ## Why it matters

      This is where a real model explains why it matters.

      ## How to begin

      This is where a real model explains how to begin.

      ## What goes wrong

      This is where a real model explains what goes wrong.

      ## Summary

      Start small, and change one thing at a time.
- step: release
  output: null
  status: completed
end:
  output:
    article: |-
      # A short guide to keeping a sourdough starter

      ## Why it matters

      This is where a real model explains why it matters.

      ## How to begin

      This is where a real model explains how to begin.

      ## What goes wrong

      This is where a real model explains what goes wrong.

      ## Summary

      Start small, and change one thing at a time.
    comment: Good to go.
  status: completed
