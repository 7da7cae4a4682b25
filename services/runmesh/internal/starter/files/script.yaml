# The turns of the model scripted/helper. It reads no prompt: each call plays the next turn.
helper:
  - text: I'll count them with a sieve.
    delay: 30ms
    calls:
      - tool: run_code
        with:
          language: bash
          code: |
            awk '{
              below = $1 + 0
              for (n = 2; n < below; n++) {
                if (n in composite) continue
                count++
                largest = n
                for (m = n * n; m < below; m += n) composite[m]
              }
              printf "%d primes below %d, and the largest is %s\n", count, below, count ? largest : "none"
            }' below.txt

  # `results` holds the results of the previous turn's calls.
  - text: There are ${{ results[0].stdout.trim() }}.
    delay: 30ms
