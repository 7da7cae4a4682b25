name: pattern-debate
description: The lent agents argue for some rounds, and the judge then gives the answer.
roles: [judge]
input_schema:
  type: object
  required: [task]
  additionalProperties: false
  properties:
    task: {type: [string, object, array], description: The question.}
    rounds: {type: integer, minimum: 1, maximum: 10, default: 2, description: How often each debater speaks.}
steps:
  - id: debaters
    set: ${{ run.agents.map(a, a.name).filter(name, name != 'judge') }}
  - id: too_few
    if: ${{ steps.debaters.size() < 2 }}
    fail: pattern-debate needs two debaters or more beside its judge, and has ${{ steps.debaters.size() }}; one agent can be lent under several roles
  - id: rounds
    loop: {times: "${{ int(input.?rounds.orValue(2)) }}"}
    do:
      - id: so_far
        set: "${{ pass.index == 0 ? '' : pass.previous.record }}"
      # All speak at once, so that none has the last word.
      - id: statements
        map: ${{ steps.debaters }}
        do:
          - id: speak
            agent: ${{ item }}
            prompt: |-
              ${{ input.task }}

              You are "${{ item }}" in a debate on this. ${{ pass.index == 0 ? 'Give your position and your reasons.' :
                'Answer the others, and change your position if they are right.' }}${{ steps.so_far }}
          - id: statement
            set: {round: "${{ pass.index + 1 }}", agent: "${{ item }}", text: "${{ steps.speak.text }}"}
      - id: round
        set:
          statements: ${{ steps.statements }}
          record: >-
            ${{ steps.so_far + steps.statements.map(s,
              '\n\n<statement agent="' + s.agent + '" round="' + string(s.round) + '">\n' + s.text + '\n</statement>').join() }}
  - id: judge
    agent: judge
    prompt: |-
      ${{ input.task }}

      Several agents have debated this. Weigh their arguments, and give the final answer.${{ steps.rounds.last.record }}
output:
  text: ${{ steps.judge.text }}
  json: ${{ steps.judge.json }}
  statements: ${{ steps.rounds.results.map(round, round.statements).flatten() }}
