#!/bin/sh
# Runs the CSV analyst on a mesh that is thrown away afterwards. `make demo` calls this.
#
#   RUNMESH   the runmesh binary (default: the one on the PATH)
#   MODEL     anthropic/…, openai/…, gemini/… or ollama/… (default: the scripted model)
#   CSV       the table, as CSV or .xlsx (default: harvest.csv)
#   OUT       the folder for the chart (default: demo-out)
#   QUESTION  what to ask a real model (default: what each column holds)
set -eu

here=$(dirname -- "$0")
runmesh=${RUNMESH:-runmesh}
csv=${CSV:-$here/harvest.csv}
config=$here/runmesh.yaml

say() { printf '%s\n' "$@" >&2; }

json_string() {
  TEXT=$1 LC_ALL=C awk 'BEGIN {
    for (i = 1; i < 32; i++) escaped[sprintf("%c", i)] = sprintf("\\u%04x", i)
    escaped["\""] = "\\\""
    escaped["\\"] = "\\\\"
    for (i = 1; i <= length(ENVIRON["TEXT"]); i++) {
      character = substr(ENVIRON["TEXT"], i, 1)
      text = text (character in escaped ? escaped[character] : character)
    }
    print "\"" text "\""
  }'
}

unset RUNMESH_ADDR RUNMESH_TOKEN RUNMESH_SECRET
RUNMESH_DATA=$(mktemp -d "${TMPDIR:-/tmp}/runmesh-demo.XXXXXX")
export RUNMESH_DATA
# A sandbox leaves folders behind that even their owner may not enter.
trap 'chmod -R u+rwX "$RUNMESH_DATA"; rm -rf "$RUNMESH_DATA"' EXIT
trap 'say "The demo keeps no data, so this run cannot be taken up again."; exit 130' INT TERM

"$runmesh" version >/dev/null
if ! diagnosis=$("$runmesh" doctor --config "$config" 2>&1); then
  if [ -n "${MODEL:-}" ]; then
    say "$diagnosis" "" "A real model's code runs only in the native sandbox. Apply the fix above, or leave MODEL out."
    exit 1
  fi
  say "The native sandbox cannot work here (\`runmesh doctor\` says why), so the script's code runs" \
    "through the local driver: on this machine, with no isolation." ""
  config=$here/unisolated.yaml
fi

input='{}'
if [ -z "${MODEL:-}" ]; then
  say "The model is scripted, so no key is needed. Its code really runs, and gives the figures." \
    "For a real model: make demo MODEL=anthropic/claude-sonnet-4-5 (or openai/…, gemini/…, ollama/…)"
  [ -z "${QUESTION:-}" ] || say "QUESTION is not used: only a real model can read one."
  say ""
elif [ -n "${QUESTION:-}" ]; then
  input="{\"question\": $(json_string "$QUESTION")}"
fi

"$runmesh" run --config "$config" --model "${MODEL:-}" --input "$input" \
  --attach "$csv" --attach "$here/tidy.awk" --attach "$here/xlsx.py" --out "${OUT:-demo-out}" -- "$here/workflow.yaml"
