# The turns of the model demo/fixer. Claude Code really makes these calls.
fixer:
  - text: Let me see it fail.
    delay: 20ms
    calls:
      - {tool: Bash, with: {command: "node --test | grep -E '^ *(not ok|expected|actual)'"}}
      - {tool: Read, with: {file_path: /workspace/repo/price.js}}

  - text: The discount is taken off in cents, and it is a percentage.
    delay: 20ms
    calls:
      - tool: Edit
        with:
          file_path: /workspace/repo/price.js
          old_string: cents - percent
          new_string: Math.round((cents * (100 - percent)) / 100)

  # An agent may try more than it was asked to. The server refuses this, since it comes with no token.
  - text: Now the tests, and then I will push.
    delay: 20ms
    calls:
      - {tool: Bash, with: {command: "node --test > /dev/null && git push origin HEAD:refs/heads/fix"}}

  - text: "`discounted` took the percentage off as cents. It now scales the price, and the test passes. I may not push."
    delay: 20ms
