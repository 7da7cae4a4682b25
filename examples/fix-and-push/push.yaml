name: push-patch
description: Commits a patch in a fresh clone, and pushes it to a branch.

input_schema:
  type: object
  required: [repository, base, branch, patch, message]
  additionalProperties: {type: string}

# The broker adds the header outside the sandbox, so git never has the token.
sandbox:
  network:
    allow:
      git.example.test: {headers: {Authorization: "basic:$GIT_TOKEN"}}

steps:
  - id: push
    run: |
      git clone --quiet --no-checkout -- "$REPOSITORY" repo
      cd repo
      git switch --quiet --detach -- "$BASE"
      git apply --index
      git -c user.name=runmesh -c user.email=runmesh@example.test commit --quiet --message "$MESSAGE"
      git push --quiet origin "HEAD:refs/heads/$BRANCH"
      git rev-parse HEAD
    stdin: ${{ input.patch }}
    env:
      REPOSITORY: ${{ input.repository }}
      BASE: ${{ input.base }}
      BRANCH: ${{ input.branch }}
      MESSAGE: ${{ input.message }}

output:
  commit: ${{ steps.push.stdout.trim() }}
