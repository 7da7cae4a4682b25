# Stand-ins for the four models. They fill in set phrases, whatever the topic.
planner:
  - text:
      title: A short guide to ${{ prompt }}
      headings: [Why it matters, How to begin, What goes wrong]

writer:
  - text: >-
      This is where a real model explains ${{ prompt.trim().split("Section: ")[1].lowerAscii() }}.
    delay: 30ms

critic:
  - text:
      ready: ${{ prompt.contains("## Summary") }}
      advice: "${{ prompt.contains('## Summary') ? 'None.' : 'End with a summary.' }}"

editor:
  - text: |-
      ${{ prompt.substring(prompt.indexOf("\n") + 1) }}

      ## Summary

      Start small, and change one thing at a time.
    delay: 10ms
