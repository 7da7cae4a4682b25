# Run this with:       runmesh run workflow.yaml
# Change the question: runmesh run workflow.yaml --input '{"below": 50000}'
name: hello
description: An agent answers a question by running code in a sandbox.

# Values reach commands through the environment, never through their text.
sandbox:
  env:
    BELOW: ${{ input.?below.orValue(10000) }}

agents:
  helper:
    # This model is scripted: it plays its turns from script.yaml, and needs no key. The code that
    # it asks for really runs. For a real model, set ANTHROPIC_API_KEY or OPENAI_API_KEY, and put
    # anthropic/MODEL, openai/MODEL or ollama/MODEL here or after --model.
    model: scripted/helper
    system: Work the answer out by running code, then give it in one sentence.
    tools: [run_code]

steps:
  - id: question
    set: How many prime numbers are below ${{ input.?below.orValue(10000) }}, and which is the largest?

  - id: answer
    agent: helper
    prompt: ${{ steps.question }}

output:
  question: ${{ steps.question }}
  answer: ${{ steps.answer.text }}
