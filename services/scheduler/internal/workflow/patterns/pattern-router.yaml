name: pattern-router
description: The classifier chooses one of the other lent agents, which then does the task.
roles: [classifier]
input_schema:
  type: object
  required: [task]
  additionalProperties: false
  properties:
    task: {type: [string, object, array], description: What the chosen agent is to do.}
    fallback: {type: string, description: The role that gets the task when the classifier chooses none. Without it the run then fails.}
steps:
  - id: routes
    set: ${{ run.agents.filter(a, a.name != 'classifier') }}
  - id: names
    set: ${{ steps.routes.map(a, a.name) }}
  - id: nobody
    if: ${{ steps.names.size() == 0 }}
    fail: pattern-router has only a classifier; lend it the agents to choose among
  - id: bad_fallback
    if: ${{ has(input.fallback) && !(input.fallback in steps.names) }}
    fail: the fallback ${{ toJSON(input.fallback) }} is none of the routes, which are ${{ steps.names.join(', ') }}

  - id: choice
    loop: {until: "${{ pass.previous.route != '' }}", max: 2}
    do:
      - id: classify
        agent: classifier
        prompt: |-
          Choose the agent that should handle this task. Do not do the task.

          <task>
          ${{ input.task }}
          </task>

          The agents:
          ${{ steps.routes.map(a, '- ' + a.name + (a.description == '' ? '' : ': ' + a.description)).join('\n') }}

          ${{ pass.index == 0 ? '' : 'Your last reply did not name exactly one of them. ' }}Reply with one agent's name and nothing else.
      - id: reply
        set: ${{ steps.classify.text.split('</think>').last().value().trim() }}
      # From the surest reading to the loosest: the name alone; a line that is the name, perhaps
      # after a label; the name as a word that no "not" comes before.
      - id: readings
        set:
          - ${{ steps.names.filter(name, name == steps.reply) }}
          - >-
            ${{ steps.names.filter(name, steps.reply.matches(
              r'(?im)^([^\n:]{0,40}:)?[^\pL\pN\n]*' + name.replace('_', '-').replace('-', '[ _-]') + r'[^\pL\pN\n]*$')) }}
          - >-
            ${{ steps.names.filter(name, [name.replace('_', '-').replace('-', '[ _-]') + r'($|[^\pL\pN])'].all(word,
              steps.reply.matches(r'(?i)(^|[^\pL\pN])' + word) &&
              !steps.reply.matches(r'(?i)(\bnot?|n.t|\bneither|\bnor)( \pL+){0,3} [*_"\x27\x60]*' + word))) }}
      - id: chosen
        set:
          route: ${{ steps.readings.filter(found, found.size() == 1).map(found, found[0]).first().orValue('') }}
          reply: ${{ steps.reply }}

  - id: route
    set: "${{ steps.choice.last.route != '' ? steps.choice.last.route : input.?fallback.orValue('') }}"
  - id: no_route
    if: ${{ steps.route == '' }}
    fail: >-
      the classifier chose none of ${{ steps.names.join(', ') }}; describe the agents, or give a `fallback`. It said
      ${{ toJSON(steps.choice.last.reply.substring(0, [steps.choice.last.reply.size(), 200].sort()[0])) }}
  - {id: work, agent: "${{ steps.route }}", prompt: "${{ input.task }}"}
output:
  text: ${{ steps.work.text }}
  json: ${{ steps.work.json }}
  route: ${{ steps.route }}
  fell_back: ${{ steps.choice.last.route == '' }}
