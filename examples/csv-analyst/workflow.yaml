name: csv-analyst
description: An agent answers a question about a CSV file by running code in the sandbox.

agents:
  analyst:
    model: demo/analyst
    system: |
      You answer questions about a table by running code. Never guess a figure.
      The table is table.tsv in the working folder: tab-separated, with no quoting. Line 1 names the
      columns, line 2 says whether each holds "number" or "text", and the rows start on line 3.
      Count only on sh and POSIX awk. Answer in a few lines of plain text.
    tools: [run_code]

steps:
  # Attach the table first, then tidy.awk.
  - id: tidy
    run: awk -f "$RUNMESH_FILES/tidy.awk" "$RUNMESH_FILES/$TABLE"
    env:
      TABLE: ${{ run.attachments[0].name }}
      LC_ALL: C

  - id: analyse
    agent: analyst
    prompt: |
      ${{ input.?question.orValue("How many rows does the table have, and what does each column hold?") }}

      How the file was read:
      ${{ steps.tidy.stdout }}

output:
  notes: ${{ steps.tidy.stdout.trim().split("\n") }}
  answer: ${{ steps.analyse.text.trim().split("\n") }}
