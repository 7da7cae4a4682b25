# Run this with:       runmesh run workflow.yaml
# Change the question: runmesh run workflow.yaml --input '{"below": 50000}'
name: hello
description: An agent answers a question by running code in a sandbox.

agents:
  helper:
    # This model is scripted: it plays its turns from script.yaml, and needs no key. The code that
    # it asks for really runs. For a real model, put anthropic/MODEL, openai/MODEL, gemini/MODEL or
    # ollama/MODEL here or after --model. The first three need ANTHROPIC_API_KEY, OPENAI_API_KEY or
    # GEMINI_API_KEY.
    model: scripted/helper
    system: Work the answer out by running code, then give it in one sentence.
    tools: [run_code]

steps:
  # Values reach a command through its environment, and a run's steps share their files.
  - id: prepare
    run: echo "$BELOW" > below.txt
    env:
      BELOW: ${{ input.?below.orValue(10000) }}

  - id: answer
    agent: helper
    prompt: How many primes are below the number in below.txt, and which is the largest?

output:
  answer: ${{ steps.answer.text }}
