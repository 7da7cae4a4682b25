name: pattern-vote
description: The lent agents answer on their own, and the commonest answer wins.
input_schema:
  type: object
  required: [task]
  additionalProperties: false
  properties:
    task: {type: [string, object, array], description: A question that has a short answer.}
    choices:
      type: array
      minItems: 2
      maxItems: 100
      uniqueItems: true
      items: {type: string, minLength: 1, maxLength: 200}
      description: The answers that count. Without it, any does.
    samples: {type: integer, minimum: 1, maximum: 50, default: 1, description: How often each agent votes.}
steps:
  - id: nobody
    if: ${{ run.agents.size() == 0 }}
    fail: "pattern-vote has no agents; start it from a `workflow` step that has `agents: {ROLE: NAME, …}`"
  - id: choices
    set: ${{ input.?choices.orValue([]) }}
  - id: ballots
    map: ${{ run.agents.map(a, lists.range(int(input.?samples.orValue(1))).map(i, a.name)).flatten() }}
    do:
      - id: vote
        agent: ${{ item }}
        prompt: |-
          ${{ input.task }}

          End with the line "ANSWER: " and your answer, ${{ steps.choices.size() == 0 ? 'as short as it can be.' :
            'which must be one of these:\n- ' + steps.choices.join('\n- ') }}
      - id: reply
        set: >-
          ${{ type(steps.vote.json) != map || !has(steps.vote.json.answer) ? steps.vote.text.split('</think>').last().value() :
            'ANSWER: ' + (type(steps.vote.json.answer) == string ? steps.vote.json.answer : toJSON(steps.vote.json.answer)) }}
      - id: lines
        set: ${{ steps.reply.replace('**', '').split('\n').map(line, line.trim()).filter(line, line != '' && !line.startsWith('```')) }}
      # The answer is what follows the last "ANSWER:", on its line or the next, or else the last line.
      - id: label
        set: ${{ lists.range(steps.lines.size()).filter(i, steps.lines[i].matches(r'(?i)\banswer:')).last().orValue(-1) }}
      - id: line
        set: >-
          ${{ steps.label < 0 ? steps.lines.last().orValue('') :
            [steps.lines[steps.label].substring(steps.lines[steps.label].lowerAscii().lastIndexOf('answer:') + 7).trim(),
              steps.lines[?steps.label + 1].orValue('')].filter(text, text != '').first().orValue('') }}
      - id: said
        set: ${{ (steps.line.replace('`', '').replace('"', '') + '\n').replace('.\n', '').replace('!\n', '').trim() }}
      # From the surest reading to the loosest: the choice alone; that in another case; the choice
      # and then a remark; the choice as a word that no "not" comes before.
      - id: readings
        set: >-
          ${{ [steps.choices.filter(choice, choice == steps.line)] + [
              [r'^[\s_*\x27(\[]*', r'[\s_*\x27)\]]*$', false],
              [r'^\(?', r'\s*([):(—]|[-,.;] )', false],
              [r'(^|[\s(])', r'[,.;:!)]?($|\s)', true],
            ].map(way, steps.choices.filter(choice, [r'\Q' + choice.replace(r'\E', r'\E\\E\Q') + r'\E'].all(word,
              steps.said.matches('(?i)' + way[0] + word + way[1]) &&
              !(way[2] && steps.said.matches(r'(?i)(\bnot|n.t|\bneither|\bnor)( \pL+){0,3} ' + word))))) }}
      - id: ballot
        set:
          agent: ${{ item }}
          answer: >-
            ${{ steps.choices.size() > 0 ? steps.readings.filter(found, found.size() == 1).map(found, found[0]).first().orValue(null) :
              steps.said == '' ? null : steps.said }}
          text: ${{ steps.vote.text }}

  - id: votes
    set: >-
      ${{ steps.ballots.filter(b, b.answer != null)
        .map(b, {'answer': b.answer, 'key': steps.choices.size() > 0 ? b.answer : b.answer.lowerAscii()}) }}
  - id: no_votes
    if: ${{ steps.votes.size() == 0 }}
    fail: "no agent gave an answer${{ steps.choices.size() == 0 ? '' : ' that is one of ' + steps.choices.join(', ') }}"
  - id: counts
    set: >-
      ${{ steps.votes.map(v, v.key).distinct().map(key, steps.votes.filter(v, v.key == key))
        .map(same, {'answer': same[0].answer, 'votes': same.size()}) }}
  # Of answers with as many votes, the one that was given first comes first.
  - id: tally
    set: ${{ lists.range(steps.counts.size()).sortBy(i, int(i - steps.counts[i].votes * steps.counts.size())).map(i, steps.counts[i]) }}
output:
  text: ${{ steps.tally[0].answer }}
  majority: ${{ steps.tally[0].votes * 2 > steps.ballots.size() }}
  tie: ${{ steps.tally.size() > 1 && steps.tally[1].votes == steps.tally[0].votes }}
  tally: ${{ steps.tally }}
  ballots: ${{ steps.ballots }}
