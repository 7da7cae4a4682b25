# A stand-in for the model, which goes by a few words in the ticket.
reader:
  - text:
      team: "${{ prompt.matches('(?i)invoice|refund') ? 'billing' : prompt.matches('(?i)password') ? 'accounts' : 'product' }}"
      urgent: ${{ prompt.matches("(?i)nobody.*can work") }}
