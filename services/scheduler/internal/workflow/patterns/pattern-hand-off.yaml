name: pattern-hand-off
description: The first lent agent gets the task. Each answers it, or hands it to one that has not had it.
input_schema:
  type: object
  required: [task]
  additionalProperties: false
  properties:
    task: {type: [string, object, array], description: What is to be done.}
    max_handoffs: {type: integer, minimum: 0, maximum: 20, default: 5, description: How often the task may change hands.}
steps:
  - id: nobody
    if: ${{ run.agents.size() == 0 }}
    fail: "pattern-hand-off has no agents; start it from a `workflow` step that has `agents: {ROLE: NAME, …}`"
  - id: turns
    # Each hand-off takes a pass, and so do the answer and one refused hand-off.
    loop: {until: "${{ pass.previous.done }}", max: 22}
    do:
      - id: state
        set: "${{ pass.index > 0 ? pass.previous : {'path': [run.agents[0].name], 'notes': '', 'refused': false} }}"
      - id: holder
        set: ${{ steps.state.path.last().value() }}
      # No agent gets the task twice, so it cannot go round in circles.
      - id: offered
        set: >-
          ${{ steps.state.refused || steps.state.path.size() > input.?max_handoffs.orValue(5) ? [] :
            run.agents.filter(a, !(a.name in steps.state.path)) }}
      - id: work
        agent: ${{ steps.holder }}
        prompt: |-
          ${{ input.task }}${{ steps.state.notes }}

          ${{ steps.offered.size() == 0 ? (steps.state.refused ? 'Your hand-off is not possible. ' : '') + 'Answer this yourself, as well as you can.' :
            'Answer this yourself, unless one of these agents suits it better:\n' +
            steps.offered.map(a, '- ' + a.name + (a.description == '' ? '' : ': ' + a.description)).join('\n') +
            '\nTo hand it over, write a note for that agent, and end with the line "HANDOFF: " and its name.' }}
      - id: lines
        set: >-
          ${{ steps.work.text.split('</think>').last().value().replace('HANDOFF:\n', 'HANDOFF: ').split('\n')
            .map(line, {'text': line, 'marked': line.matches(r'(?i:^[\W_]*hand[ -]?off( to)?[*_]*:)|HANDOFF:')}) }}
      - id: said
        set: >-
          ${{ steps.lines.filter(line, !line.marked || line.text.matches(r'[\pL\pN].*HANDOFF:'))
            .map(line, line.marked ? line.text.split('HANDOFF:')[0] : line.text).join('\n').trim() }}
      # What follows the mark. An agent that answers in JSON has the key "handoff" in its place.
      - id: wish
        set: >-
          ${{ type(steps.work.json) == map && has(steps.work.json.handoff) ? toJSON(steps.work.json.handoff) :
            steps.lines.filter(line, line.marked)
              .map(line, line.text.split(line.text.contains('HANDOFF:') ? 'HANDOFF:' : ':', 2)[1]).last().orValue('') }}
      # The longest name that fits: "tech support" also starts with "tech".
      - id: next
        set: >-
          ${{ dyn(steps.offered.map(a, a.name).filter(name, steps.wish.matches(
            r'(?i)^[^\pL\pN]*(to )?(the )?' + name.replace('_', '-').replace('-', '[ _-]') + r'($|[^\pL\pN])'))
            .sortBy(name, name.size())).last().orValue('') }}
      - id: refused
        set: ${{ steps.next == '' && !steps.wish.matches(r'(?i)^[^\pL\pN]*((none|null|no|false|n/a|nobody|not needed)\b|$)') }}
      - id: turn
        set:
          text: ${{ steps.said }}
          json: ${{ steps.work.json }}
          done: ${{ steps.next == '' && (!steps.refused || steps.state.refused) }}
          refused: ${{ steps.refused }}
          path: "${{ steps.state.path + (steps.next == '' ? [] : [steps.next]) }}"
          notes: >-
            ${{ steps.state.notes + (steps.next == '' ? '' :
              '\n\nThe agent "' + steps.holder + '" handed this on:\n<note>\n' + steps.said + '\n</note>') }}
output:
  text: ${{ steps.turns.last.text }}
  json: ${{ steps.turns.last.json }}
  agent: ${{ steps.turns.last.path.last().value() }}
  path: ${{ steps.turns.last.path }}
  answered: ${{ !steps.turns.last.refused }}
