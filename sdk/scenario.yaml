# The workflow that each SDK's scenario test drives. The server is killed and started again while it
# waits for the approval.
name: scenario
tools:
  # Takes {number} and returns {number: number + 1, run, tenant}.
  increment: {worker: scenario}
steps:
  - id: before
    tool: increment
    with: {number: "${{ input.number }}"}
  - id: confirm
    approval: {message: Go on?, payload: "${{ steps.before }}"}
  - id: after
    tool: increment
    with: {number: "${{ steps.before.number }}"}
output:
  number: ${{ steps.after.number }}
  run: ${{ steps.after.run }}
  tenant: ${{ steps.after.tenant }}
  comment: ${{ steps.confirm.comment }}
