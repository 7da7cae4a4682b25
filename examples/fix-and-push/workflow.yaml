# From this folder, with no key. It needs git, Go, and Node in /usr.
#
#   GIT_TOKEN=open-sesame go run ./gitserver        # a repository with a failing test, on loopback
#
# And once that is serving, in another terminal:
#
#   printf open-sesame | runmesh secrets set GIT_TOKEN --host git.example.test
#   runmesh register --build setup.yaml             # installs Claude Code, once
#   runmesh register push.yaml
#   runmesh run workflow.yaml                       # stops to ask for your approval
#   git -C demo-out/prices.git log -p fix -1
#
# The model is scripted, and the real Claude Code makes its calls. For a real model, add
# --model anthropic/claude-sonnet-4-5. For your own repository, change the host here and in push.yaml.
name: fix-and-push
description: Has a coding agent fix a failing test, and pushes the change once a person has approved its diff.

input_schema:
  type: object
  properties:
    repository: {type: string}
    test: {type: string}
    branch: {type: string}

# This sandbox can read the repository and cannot write to it: only push.yaml names the token. So neither
# the agent nor the tests that it has touched can push. Give a private repository a read-only token here.
sandbox:
  from: coding-agent
  network: {allow: [git.example.test]}

agents:
  fixer:
    model: demo/fixer
    runtime: claude-code
    preset: bug-fix
    cwd: repo
    max_turns: 30

steps:
  - id: job
    set:
      repository: ${{ input.?repository.orValue("https://git.example.test/prices.git") }}
      test: ${{ input.?test.orValue("node --test") }}
      branch: ${{ input.?branch.orValue("fix") }}

  - id: clone
    run: git clone --quiet -- "$REPOSITORY" repo && git -C repo rev-parse HEAD
    env: {REPOSITORY: "${{ steps.job.repository }}"}

  - id: fix
    agent: fixer
    prompt: "`${{ steps.job.test }}` fails. Make it pass, and commit nothing."

  - id: check
    run: sh -c "$TEST"
    cwd: repo
    env: {TEST: "${{ steps.job.test }}"}

  # A step's output is UTF-8, so text in another encoding would be pushed with its bytes replaced.
  - id: diff
    run: |
      git add --all
      if git diff --cached "$BASE" | grep -qaxv '.*'; then echo "the change has text that is not UTF-8" >&2; exit 1; fi
      if git diff --cached --binary --exit-code "$BASE"; then echo "the agent changed nothing" >&2; exit 1; fi
    cwd: repo
    env: {BASE: "${{ steps.clone.stdout.trim() }}"}

  - id: approve
    approval:
      message: Push this to the branch ${{ steps.job.branch }}?
      payload: ${{ steps.diff.stdout }}

  # What is pushed is the text that was approved, and nothing else from the agent's sandbox.
  - id: push
    workflow: push-patch
    with:
      repository: ${{ steps.job.repository }}
      base: ${{ steps.clone.stdout.trim() }}
      branch: ${{ steps.job.branch }}
      patch: ${{ steps.diff.stdout }}
      message: Make `${{ steps.job.test }}` pass

output:
  summary: ${{ steps.fix.text }}
  files_changed: ${{ steps.fix.files_changed }}
  commands: ${{ steps.fix.commands }}
  commit: ${{ steps.push.commit }}
