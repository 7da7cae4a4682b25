name: pattern-reflection
description: The writer drafts and revises an answer until the critic approves it.
roles: [writer, critic]
input_schema:
  type: object
  required: [task]
  additionalProperties: false
  properties:
    task: {type: [string, object, array], description: What the writer is to do.}
    rounds: {type: integer, minimum: 1, maximum: 20, default: 3, description: The most drafts.}
steps:
  - id: drafts
    loop: {until: "${{ pass.previous.approved || pass.index + 1 >= input.?rounds.orValue(3) }}", max: 20}
    do:
      - id: write
        agent: writer
        prompt: |-
          ${{ input.task }}${{ pass.index == 0 ? '' :
            '\n\nRevise your draft as the critique asks, and reply with the whole new version alone.\n\n' +
            '<draft>\n' + pass.previous.text + '\n</draft>\n\n<critique>\n' + pass.previous.critique + '\n</critique>' }}
      - id: criticize
        agent: critic
        prompt: |-
          Judge whether this draft does its task well, and say what must change if it does not.

          <task>
          ${{ input.task }}
          </task>

          <draft>
          ${{ steps.write.text }}
          </draft>

          End with the line "VERDICT: approve" or "VERDICT: revise".
      - id: critique
        set: ${{ steps.criticize.text.split('</think>').last().value().trim() }}
      - id: verdict
        set: >-
          ${{ steps.critique.split('\n').filter(line,
            line.matches(r'(?i)verdict[\W_]*:[\W_]*\w|^[\W_]*(approved?|revise)[\W_]*$')).last().orValue('') }}
      # Only a plain yes approves: "approve once the dates are fixed" asks for another draft.
      - id: draft
        set:
          text: ${{ steps.write.text }}
          json: ${{ steps.write.json }}
          critique: ${{ steps.critique }}
          approved: >-
            ${{ type(steps.criticize.json) == map && has(steps.criticize.json.approved) ? steps.criticize.json.approved == true :
              steps.verdict.matches(r'(?i)(^|verdict[\W_]*:)[\W_]*approved?([\W_]*$|",)') }}
output:
  text: ${{ steps.drafts.last.text }}
  json: ${{ steps.drafts.last.json }}
  approved: ${{ steps.drafts.last.approved }}
  critique: ${{ steps.drafts.last.critique }}
  rounds: ${{ steps.drafts.iterations }}
