# The turns of the model demo/analyst. It reads no prompt, so it always answers the workflow's
# default question. The code really runs, and every figure in the answer comes from it.
analyst:
  - text: I'll start with the columns and the first rows.
    delay: 30ms
    calls:
      - tool: run_code
        with:
          language: bash
          code: awk 'NR <= 5' table.tsv

  - text: Now I'll sum up the numbers and count the values of the other columns.
    delay: 30ms
    calls:
      - tool: run_code
        with:
          language: bash
          code: |
            LC_ALL=C awk -F '\t' '
              NR == 1 { columns = split($0, name, "\t"); next }
              NR == 2 { split($0, kind, "\t"); next }
              {
                for (c = 1; c <= columns; c++) {
                  if ($c == "") empty[c]++
                  else if (kind[c] == "number") measure(c, $c + 0)
                  else tally(c, $c)
                }
              }
              function measure(c, x) {
                if (!count[c]++) low[c] = high[c] = x
                if (x < low[c]) low[c] = x
                if (x > high[c]) high[c] = x
                sum[c] += x
              }
              function tally(c, value,    loosely) {
                if (!seen[c, value]++) {
                  distinct[c]++
                  loosely = tolower(value)
                  sub(/\.$/, "", loosely)
                  if (alike[c, loosely]++) near[c] = "; some differ only in case or a final dot, like " value
                }
                if (seen[c, value] == most[c]) tied[c] = 1
                if (seen[c, value] > most[c]) { most[c] = seen[c, value]; commonest[c] = value; tied[c] = 0 }
              }
              function some(n, thing) { return n " " thing (n == 1 ? "" : "s") }
              function describe(c,    mean) {
                if (count[c]) {
                  mean = sum[c] / count[c]
                  mean = sprintf(mean * mean < 1 ? "%.3g" : "%.2f", mean)
                  return sprintf("from %.15g to %.15g, mean %s, total %.15g", low[c], high[c], mean, sum[c])
                }
                if (most[c] < 2) return some(distinct[c] + 0, "value") (distinct[c] > 1 ? ", all different" : "")
                return some(distinct[c], "value") (tied[c] ? ", none more often than " : ", most often ") commonest[c] " (" most[c] " rows)"
              }
              END {
                print "The table has " some(NR - 2, "row") " and " some(columns, "column") "."
                for (c = 1; c <= columns && c <= 100; c++)
                  print name[c] ": " describe(c) near[c] (empty[c] ? "; " empty[c] " empty" : "")
                if (columns > 100) print "Only the first 100 columns are described."
              }' table.tsv

  # `results` holds the results of the previous turn's calls.
  - text: ${{ results[0].stdout + results[0].stderr }}
    delay: 15ms
