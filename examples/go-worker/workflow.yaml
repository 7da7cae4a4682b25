name: word-counts
description: Counts the words of each text in a worker.
input_schema:
  type: object
  required: [texts]
  properties:
    texts: {type: array, items: {type: string}}
tools:
  count_words:
    description: Counts the words of a text.
    worker: text
    on_interrupt: retry # Counting twice does no harm.
    input_schema:
      type: object
      required: [text]
      properties:
        text: {type: string}
steps:
  - id: counts
    map: ${{ input.texts }}
    do:
      - id: count
        tool: count_words
        with: {text: "${{ item }}"}
output: ${{ steps.counts }}
