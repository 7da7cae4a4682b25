name: pattern-sequence
description: The lent agents work in order, each on the answer of the one before.
input_schema:
  type: object
  required: [task]
  additionalProperties: false
  properties:
    task: {type: [string, object, array], description: What the agents are to do.}
steps:
  - id: nobody
    if: ${{ run.agents.size() == 0 }}
    fail: "pattern-sequence has no agents; start it from a `workflow` step that has `agents: {ROLE: NAME, …}`"
  - id: chain
    loop: {times: "${{ run.agents.size() }}"}
    do:
      - id: work
        agent: ${{ run.agents[pass.index].name }}
        prompt: |-
          ${{ input.task }}${{ pass.index == 0 ? '' :
            '\n\nGo on from this work of the agent before you:\n\n<work agent="' + pass.previous.agent + '">\n' + pass.previous.text + '\n</work>' }}
      - id: answer
        set: {agent: "${{ run.agents[pass.index].name }}", text: "${{ steps.work.text }}", json: "${{ steps.work.json }}"}
output:
  text: ${{ steps.chain.last.text }}
  json: ${{ steps.chain.last.json }}
  answers: ${{ steps.chain.results }}
