schema: runmesh.recording.v1
workflow: word-counts
run: run_wxasw6rmkxyqk4hyclspjkix
tenant: default
began: "2026-12-30T05:33:03.267524891Z"
input:
  texts:
    - one two three
    - four
history:
- clock: 3.727831ms
- call: counts[0].count/tool
  tool: count_words
  worker: text
  arguments:
    text: one two three
- call: counts[1].count/tool
  tool: count_words
  worker: text
  arguments:
    text: four
- answer: counts[0].count/tool
  at: 9.201447ms
  result:
    words: 3
    distinct: 3
- step: counts[0].count
  output:
    words: 3
    distinct: 3
  status: completed
- answer: counts[1].count/tool
  at: 12.535977ms
  result:
    words: 1
    distinct: 1
- step: counts[1].count
  output:
    words: 1
    distinct: 1
  status: completed
- step: counts
  output:
    - words: 3
      distinct: 3
    - words: 1
      distinct: 1
  status: completed
end:
  output:
    - words: 3
      distinct: 3
    - words: 1
      distinct: 1
  status: completed
