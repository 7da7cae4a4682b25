# From the repository's root, with no key:
#
#   runmesh run examples/ticket-triage/workflow.yaml
#
# It makes up 500 tickets, unless the input has its own: {"tickets": [{"id": …, "body": …}]}.
# With --model and a real model, that is one paid call for each ticket.
name: ticket-triage
description: Sorts support tickets by team and urgency, sixteen at a time.

input_schema:
  type: object
  properties:
    tickets:
      type: array
      items:
        type: object
        required: [id, body]
        properties:
          body: {type: string}

agents:
  reader:
    model: demo/reader
    system: |
      You sort a support ticket. It is urgent if the customer cannot work at all.
      Answer with bare JSON, and no code fence:
      {"team": "billing", "accounts" or "product", "urgent": true or false}

steps:
  - id: complaints
    set:
      - The invoice shows the wrong amount.
      - We would like a refund for last month.
      - The link to reset a password has expired.
      - The export leaves out the last column.
      - Search is slow in the mornings.

  # Every 97th is an outage, and two are empty.
  - id: tickets
    set: >-
      ${{ has(input.tickets) ? input.tickets : lists.range(500).map(n, {
        "id": dyn(1000 + n),
        "body": dyn(n % 250 == 123 ? "" : steps.complaints[n % 5] + (n % 97 == 0 ? " Nobody here can work." : ""))
      }) }}

  - id: sorted
    map: ${{ steps.tickets }}
    concurrency: 16
    # Up to ten tickets may fail without failing the run.
    tolerate: 10
    do:
      - id: check
        if: ${{ item.body.trim() == "" }}
        fail: Ticket ${{ item.id }} is empty.
      - id: read
        agent: reader
        prompt: ${{ item.body }}
        retry: {attempts: 3}
      - id: verdict
        set:
          id: ${{ item.id }}
          team: ${{ fromJSON(steps.read.text).team }}
          urgent: ${{ fromJSON(steps.read.text).urgent }}

  - id: verdicts
    set: ${{ steps.sorted.filter(s, !has(s.error)) }}

  - id: urgent
    set: ${{ steps.verdicts.filter(v, v.urgent).map(v, v.id) }}

  - id: alarm
    if: ${{ steps.urgent.size() > 0 }}
    log: "Urgent tickets: ${{ steps.urgent }}"
    level: warn

output:
  tickets: ${{ steps.tickets.size() }}
  teams:
    billing: ${{ steps.verdicts.filter(v, v.team == "billing").size() }}
    accounts: ${{ steps.verdicts.filter(v, v.team == "accounts").size() }}
    product: ${{ steps.verdicts.filter(v, v.team == "product").size() }}
  urgent: ${{ steps.urgent }}
  unread: ${{ steps.sorted.filter(s, has(s.error)).map(s, s.error.message) }}
