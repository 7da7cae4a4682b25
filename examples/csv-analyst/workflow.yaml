# From this folder, with no key:
#
#   runmesh run workflow.yaml --attach harvest.xlsx --attach tidy.awk --attach xlsx.py --out demo-out
#
# `make demo` does the same with harvest.csv. For a real model, add --model anthropic/claude-sonnet-4-5.
name: csv-analyst
description: An agent answers a question about a CSV file or an .xlsx workbook, and draws a chart, by running code in the sandbox.

agents:
  analyst:
    model: demo/analyst
    system: |
      You answer questions about a table by running code. Never guess a figure.
      The table is table.tsv in the working folder: tab-separated, with no quoting. Line 1 names the
      columns, line 2 says whether each holds "number" or "text", and the rows start on line 3.
      Count only on sh and POSIX awk. Draw one chart that bears on the question, with a title and
      its figures, as the SVG file "$RUNMESH_OUTPUT/chart.svg". Answer in a few lines of plain text.
    tools: [run_code]

steps:
  # Attach the table first, then tidy.awk and xlsx.py. Only a workbook needs Python.
  - id: tidy
    run: |
      table=$RUNMESH_FILES/$TABLE
      case $TABLE in *.[xX][lL][sS] | *.[xX][lL][sS]? | *.[oO][dD][sS])
        command -v python3 >/dev/null || { echo "A workbook needs python3 in the sandbox. Save it as CSV." >&2; exit 1; }
        python3 "$RUNMESH_FILES/xlsx.py" "$table" sheet.csv
        table=sheet.csv
      esac
      awk -f "$RUNMESH_FILES/tidy.awk" "$table"
    env:
      TABLE: ${{ run.attachments[0].name }}
      LC_ALL: C

  - id: analyse
    agent: analyst
    # The agent works on table.tsv, and need not be told of the files behind it.
    attachments: []
    prompt: |
      ${{ input.?question.orValue("How many rows does the table have, and what does each column hold?") }}

      How the file was read:
      ${{ steps.tidy.stdout }}

output:
  notes: ${{ steps.tidy.stdout.trim().split("\n") }}
  answer: ${{ steps.analyse.text.trim().split("\n") }}
  charts: ${{ steps.analyse.attachments }}
