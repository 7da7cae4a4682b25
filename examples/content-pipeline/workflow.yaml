# From the repository's root, with no key:
#
#   runmesh run examples/content-pipeline/workflow.yaml --input '{"topic": "composting"}'
#
# It stops to ask for your approval. For a real model, add --model anthropic/claude-sonnet-4-5.
name: content-pipeline
description: Plans an article, writes its sections side by side, revises it, and asks before it is released.

input_schema:
  type: object
  properties:
    topic: {type: string, minLength: 1}

agents:
  planner:
    model: demo/planner
    system: |
      You plan a short article on the topic that you are given, in three sections.
      Answer with bare JSON, and no code fence: {"title": TEXT, "headings": [TEXT, TEXT, TEXT]}
  writer:
    model: demo/writer
    system: You write one paragraph for a section of an article. Give only the paragraph.
  critic:
    model: demo/critic
    system: |
      You review an article. It is ready once it is clear and ends with a summary.
      Answer with bare JSON, and no code fence: {"ready": true or false, "advice": ONE LINE}
  editor:
    model: demo/editor
    system: You follow the advice on the first line, and give back the whole article below it, revised.

steps:
  - id: topic
    set: ${{ input.?topic.orValue("keeping a sourdough starter") }}

  - id: label
    metadata: {topic: "${{ steps.topic }}"}

  - id: plan
    agent: planner
    prompt: ${{ steps.topic }}

  - id: outline
    set: ${{ fromJSON(steps.plan.text) }}

  - id: sections
    map: ${{ steps.outline.headings }}
    do:
      - id: write
        agent: writer
        prompt: |
          Article: ${{ steps.outline.title }}
          Section: ${{ item }}
      - id: section
        set: "## ${{ item }}\n\n${{ steps.write.text }}"

  - id: draft
    set: "# ${{ steps.outline.title }}\n\n${{ steps.sections.join('\\n\\n') }}"

  - id: polish
    loop: {until: "${{ pass.previous.ready }}", max: 3}
    do:
      - id: text
        set: "${{ pass.index == 0 ? steps.draft : pass.previous.text }}"
      - id: review
        agent: critic
        prompt: ${{ steps.text }}
      - id: verdict
        set: ${{ fromJSON(steps.review.text) }}
      - id: revise
        if: ${{ !steps.verdict.ready }}
        agent: editor
        prompt: "${{ steps.verdict.advice }}\n${{ steps.text }}"
      - id: result
        set:
          ready: ${{ steps.verdict.ready }}
          text: "${{ steps.verdict.ready ? steps.text : steps.revise.text }}"

  # While it waits, the run holds no process, and the server may restart.
  - id: sign-off
    approval:
      message: Release "${{ steps.outline.title }}"?
      payload:
        reviews: ${{ steps.polish.iterations }}
        article: ${{ steps.polish.last.text }}
    timeout: 30d

  # Subscribers get this as the event custom.article.released.
  - id: release
    emit:
      name: article.released
      payload: {article: "${{ steps.polish.last.text }}"}

on_error:
  - id: explain
    log: "Not released: ${{ error.message }}"
    level: warn

output:
  article: ${{ steps.polish.last.text }}
  comment: ${{ steps["sign-off"].comment }}
