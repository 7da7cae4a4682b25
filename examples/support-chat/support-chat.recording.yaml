schema: runmesh.recording.v1
workflow: support-chat
run: run_x2vvbgbjdsviyzjv7k5opb5t
tenant: default
began: "2026-12-30T05:32:58.464893426Z"
input:
  order: 1042
  message: Yes, please refund it.
history:
- clock: 3.728393ms
- call: shop/command
  run: |
    cat >orders.txt <<END
    1042 48 delivered glass teapot
    1043 19 shipped tea towels
    1044 640 delivered espresso machine
    END
- answer: shop/command
  at: 53.104298ms
  exit_code: 0
- step: shop
  output:
    stdout: ""
    stderr: ""
    exit_code: 0
    attachments: []
  status: completed
- clock: 66.526102ms
  done:
    - open the conversation of reply
- recall: reply
  at: 73.966654ms
  messages:
    - role: user
      text: It arrived broken.
    - role: assistant
      text: I'm sorry to hear that. Let me look at the order.
      tool_calls:
        - id: call_0_0
          name: look_up
          arguments:
            order: 1042
    - role: tool
      results:
        - id: call_0_0
          name: look_up
          text: "{\"order\":1042,\"item\":\"glass teapot\",\"status\":\"delivered\",\"paid\":48}"
    - role: assistant
      text: Order 1042 (glass teapot) is marked as delivered. Shall I refund the $48 that you paid?
- call: reply/turn/0/model
  model: demo/support
  tools:
    - name: look_up
      description: Gives an order's item, its status, and the dollars that were paid.
      input_schema:
        type: object
        required:
          - order
        additionalProperties: false
        properties:
          order:
            type: integer
    - name: refund
      description: Pays back whole dollars, up to what was paid for the order.
      input_schema:
        type: object
        required:
          - order
          - amount
        additionalProperties: false
        properties:
          order:
            type: integer
          amount:
            type: integer
            minimum: 1
  messages:
    - role: system
      text: |
        You answer a shop's customer, in a few friendly lines, about order 1042.
        Look the order up before you say anything of it. Offer a refund for what is broken or lost, and make
        it only once the customer agrees. Never say that money is on its way unless the refund succeeded.
    - role: user
      text: It arrived broken.
    - role: assistant
      text: I'm sorry to hear that. Let me look at the order.
      tool_calls:
        - id: call_0_0
          name: look_up
          arguments:
            order: 1042
    - role: tool
      results:
        - id: call_0_0
          name: look_up
          text: "{\"order\":1042,\"item\":\"glass teapot\",\"status\":\"delivered\",\"paid\":48}"
    - role: assistant
      text: Order 1042 (glass teapot) is marked as delivered. Shall I refund the $48 that you paid?
    - role: user
      text: Yes, please refund it.
- answer: reply/turn/0/model
  at: 181.566974ms
  model: demo/support
  text: Let me check the amount.
  tool_calls:
    - id: call_2_0
      name: look_up
      arguments:
        order: 1042
  finish: tool_calls
  usage:
    input_tokens: 272
    output_tokens: 18
- call: reply/turn/0/tool/0
  tool: look_up
  run: |
    order=$(sed 's/.*"order": *\([0-9]*\).*/\1/')
    grep "^$order " orders.txt >found || { echo "There is no order $order." >&2; exit 1; }
    read -r order paid status item <found
    printf '{"order": %s, "item": "%s", "status": "%s", "paid": %s}' "$order" "$item" "$status" "$paid"
  arguments:
    order: 1042
- answer: reply/turn/0/tool/0
  at: 204.535904ms
  result:
    order: 1042
    item: glass teapot
    status: delivered
    paid: 48
- call: reply/turn/1/model
  model: demo/support
  earlier: 7
  messages:
    - role: tool
      results:
        - id: call_2_0
          name: look_up
          text: "{\"order\":1042,\"item\":\"glass teapot\",\"status\":\"delivered\",\"paid\":48}"
- answer: reply/turn/1/model
  at: 208.440395ms
  model: demo/support
  tool_calls:
    - id: call_3_0
      name: refund
      arguments:
        order: 1042
        amount: 48
  finish: tool_calls
  usage:
    input_tokens: 318
    output_tokens: 14
- ask: reply/turn/1/tool/0
  type: tool
  text: May the agent support call refund with these arguments?
  payload:
    order: 1042
    amount: 48
- decide: reply/turn/1/tool/0
  at: 411.329756ms
  decision: approved
  by: operator
  data: null
- call: reply/turn/1/tool/0
  tool: refund
  run: |
    arguments=$(cat)
    number() { echo "$arguments" | sed "s/.*\"$1\": *\([0-9]*\).*/\1/"; }
    order=$(number order) amount=$(number amount)
    paid=$(awk -v order="$order" '$1 == order { print $2 }' orders.txt)
    [ "$amount" -le "${paid:-0}" ] || { echo "Only \$${paid:-0} was paid for order $order." >&2; exit 1; }
    echo "Refunded \$$amount for order $order." | tee "$RUNMESH_OUTPUT/receipt-$order.txt"
  arguments:
    order: 1042
    amount: 48
- answer: reply/turn/1/tool/0
  at: 450.086741ms
  result: "Refunded $48 for order 1042.\n"
  attachments:
    - id: "47bni2kcn3fdppyieguh6keirw"
      name: receipt-1042.txt
      mime_type: text/plain
      size: 29
- call: reply/turn/2/model
  model: demo/support
  earlier: 9
  messages:
    - role: tool
      results:
        - id: call_3_0
          name: refund
          text: "Refunded $48 for order 1042.\n"
- answer: reply/turn/2/model
  at: 619.236055ms
  model: demo/support
  text: Refunded $48 for order 1042. Sorry for the trouble.
  finish: end
  usage:
    input_tokens: 350
    output_tokens: 15
- step: reply
  output:
    text: Refunded $48 for order 1042. Sorry for the trouble.
    json: null
    tool_calls:
      - name: look_up
        arguments:
          order: 1042
        outcome: succeeded
        start_time: "2026-12-30T05:32:58.6464604Z"
        duration_ms: 22
      - name: refund
        arguments:
          order: 1042
          amount: 48
        outcome: succeeded
        start_time: "2026-12-30T05:32:58.876223182Z"
        duration_ms: 38
    turns: 3
    usage:
      inputTokens: 940
      outputTokens: 47
      cacheReadTokens: 0
      cacheWriteTokens: 0
      costUsd: 0
    attachments:
      - id: "47bni2kcn3fdppyieguh6keirw"
        name: receipt-1042.txt
        mimeType: text/plain
        size: 29
    stop_reason: text
  status: completed
end:
  output:
    reply: Refunded $48 for order 1042. Sorry for the trouble.
    receipts:
      - id: "47bni2kcn3fdppyieguh6keirw"
        name: receipt-1042.txt
        mimeType: text/plain
        size: 29
  status: completed
