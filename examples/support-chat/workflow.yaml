# Each message is a run. From this folder, with no key:
#
#   runmesh run workflow.yaml --input '{"order": 1042, "message": "It arrived broken."}'
#   runmesh run workflow.yaml --input '{"order": 1042, "message": "Yes, please refund it."}'
#   runmesh conversations show support-chat support order-1042
#
# The second stops to ask for your approval. Order 1044 is over the limit, so there nobody is asked.
# `runmesh conversations delete` starts a chat afresh. For a real model, add --model anthropic/claude-sonnet-4-5.
name: support-chat
description: Answers a customer about one order, remembers the chat, and refunds only once a person has approved.

input_schema:
  type: object
  required: [order, message]
  properties:
    order: {type: integer, minimum: 1}
    message: {type: string, minLength: 1}

agents:
  support:
    model: demo/support
    system: |
      You answer a shop's customer, in a few friendly lines, about order ${{ input.order }}.
      Look the order up before you say anything of it. Offer a refund for what is broken or lost, and make
      it only once the customer agrees. Never say that money is on its way unless the refund succeeded.
    tools: [look_up, refund]
    require_approval: [refund]
    # A customer may talk a model round, but not a hook.
    before_tool:
      - when: ${{ call.args.order != input.order }}
        then: deny
        reason: This chat is only about order ${{ input.order }}.
      - when: ${{ call.name == "refund" && call.args.amount > 200 }}
        then: deny
        reason: Refunds of over $200 are for the billing team.

# Scripts stand in for a shop's API, which `http` tools would call. Their orders.txt lasts for one run.
tools:
  look_up:
    description: Gives an order's item, its status, and the dollars that were paid.
    input_schema:
      type: object
      required: [order]
      additionalProperties: false
      properties:
        order: {type: integer}
    run: |
      order=$(sed 's/.*"order": *\([0-9]*\).*/\1/')
      grep "^$order " orders.txt >found || { echo "There is no order $order." >&2; exit 1; }
      read -r order paid status item <found
      printf '{"order": %s, "item": "%s", "status": "%s", "paid": %s}' "$order" "$item" "$status" "$paid"
  refund:
    description: Pays back whole dollars, up to what was paid for the order.
    input_schema:
      type: object
      required: [order, amount]
      additionalProperties: false
      properties:
        order: {type: integer}
        amount: {type: integer, minimum: 1}
    run: |
      arguments=$(cat)
      number() { echo "$arguments" | sed "s/.*\"$1\": *\([0-9]*\).*/\1/"; }
      order=$(number order) amount=$(number amount)
      paid=$(awk -v order="$order" '$1 == order { print $2 }' orders.txt)
      [ "$amount" -le "${paid:-0}" ] || { echo "Only \$${paid:-0} was paid for order $order." >&2; exit 1; }
      echo "Refunded \$$amount for order $order." | tee "$RUNMESH_OUTPUT/receipt-$order.txt"

steps:
  - id: shop
    run: |
      cat >orders.txt <<END
      1042 48 delivered glass teapot
      1043 19 shipped tea towels
      1044 640 delivered espresso machine
      END

  - id: reply
    agent: support
    prompt: ${{ input.message }}
    conversation: order-${{ input.order }}

output:
  reply: ${{ steps.reply.text }}
  receipts: ${{ steps.reply.attachments }}
