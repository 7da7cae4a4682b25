# The turns of the model demo/support, for a chat of three messages: a complaint, a yes, and a goodbye.
# It does not read them. Its tools really run, and what it says of the order comes from them.
support:
  - text: I'm sorry to hear that. Let me look at the order.
    delay: 20ms
    calls: &look-up
      - tool: look_up
        with:
          order: ${{ int(system.split("about order ")[1].split(".")[0]) }}

  - text: >-
      ${{ has(results[0].paid)
        ? "Order %d (%s) is marked as %s. Shall I refund the $%d that you paid?".format([results[0].order, results[0].item, results[0].status, results[0].paid])
        : results[0].stderr.trim() + " Could you check the number?" }}
    delay: 20ms

  # A later run gets this far only because the conversation has the two turns above.
  - text: Let me check the amount.
    delay: 20ms
    calls: *look-up

  - calls:
      - tool: refund
        with:
          order: ${{ results[0].?order.orValue(0) }}
          amount: ${{ results[0].?paid.orValue(0) }}

  - text: >-
      ${{ type(results[0]) == string && results[0].startsWith("Refunded")
        ? results[0].split("\n")[0] + " Sorry for the trouble."
        : "I could not refund it. " + (type(results[0]) == string ? results[0] : results[0].stderr.trim()) }}
    delay: 20ms

  - text: Thank you for writing to us.
    delay: 20ms
