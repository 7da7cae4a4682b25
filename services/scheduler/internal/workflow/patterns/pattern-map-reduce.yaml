name: pattern-map-reduce
description: The mapper does the task for each item, and the reducer combines the results.
roles: [mapper, reducer]
input_schema:
  type: object
  required: [task, items]
  additionalProperties: false
  properties:
    task: {type: [string, object, array], description: What is to be done with the items.}
    items: {type: array, minItems: 1, description: The parts of the work. Each is text or any JSON.}
    batch: {type: integer, minimum: 2, default: 20, description: The most results that the reducer is given at once.}
steps:
  - id: batch
    set: ${{ int(input.?batch.orValue(20)) }}
  - id: mapped
    map: ${{ input.items }}
    do:
      - id: work
        agent: mapper
        prompt: |-
          ${{ input.task }}

          Do this for item ${{ index + 1 }} of ${{ input.items.size() }} alone. The results will be combined later.

          <item>
          ${{ item }}
          </item>
      - id: result
        set: {text: "${{ steps.work.text }}", json: "${{ steps.work.json }}"}
  # Results are combined in batches, and those again, so that no prompt grows with the list.
  - id: reduced
    loop: {until: "${{ pass.previous.size() == 1 }}", max: 32}
    do:
      - id: parts
        set: "${{ (pass.index == 0 ? steps.mapped : pass.previous).map(result, result.text) }}"
      - id: batches
        map: ${{ lists.range((steps.parts.size() - 1) / steps.batch + 1) }}
        do:
          - id: reduce
            agent: reducer
            prompt: |-
              ${{ input.task }}

              This was done in parts. ${{ steps.parts.size() <= steps.batch ? 'Combine their results into the final answer.' :
                'Combine the results of these parts into one, which will be combined with others.' }}

              ${{ steps.parts.slice(item * steps.batch, [(item + 1) * steps.batch, steps.parts.size()].sort()[0])
                .map(text, '<result>\n' + text + '\n</result>').join('\n\n') }}
          - id: result
            set: {text: "${{ steps.reduce.text }}", json: "${{ steps.reduce.json }}"}
output:
  text: ${{ steps.reduced.last[0].text }}
  json: ${{ steps.reduced.last[0].json }}
  results: ${{ steps.mapped }}
