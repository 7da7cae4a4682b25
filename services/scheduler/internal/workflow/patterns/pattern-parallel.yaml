name: pattern-parallel
description: The lent agents answer at the same time, and the merger makes one answer of theirs.
roles: [merger]
input_schema:
  type: object
  required: [task]
  additionalProperties: false
  properties:
    task: {type: [string, object, array], description: What each agent is to do.}
steps:
  - id: workers
    set: ${{ run.agents.map(a, a.name).filter(name, name != 'merger') }}
  - id: nobody
    if: ${{ steps.workers.size() == 0 }}
    fail: pattern-parallel has only a merger; lend it the agents whose answers are to be merged
  - id: answers
    map: ${{ steps.workers }}
    do:
      - {id: work, agent: "${{ item }}", prompt: "${{ input.task }}"}
      - id: answer
        set: {agent: "${{ item }}", text: "${{ steps.work.text }}", json: "${{ steps.work.json }}"}
  - id: merge
    agent: merger
    prompt: |-
      ${{ input.task }}

      Several agents have answered this on their own. Merge their answers into one, and settle what they disagree on.

      ${{ steps.answers.map(a, '<answer agent="' + a.agent + '">\n' + a.text + '\n</answer>').join('\n\n') }}
output:
  text: ${{ steps.merge.text }}
  json: ${{ steps.merge.json }}
  answers: ${{ steps.answers }}
