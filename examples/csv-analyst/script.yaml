# The turns of the model demo/analyst. It reads no prompt, so it always answers the workflow's
# default question. The code really runs, and every figure in the answer and the chart comes from it.
analyst:
  - text: I'll start with the columns and the first rows.
    delay: 30ms
    calls:
      - tool: run_code
        with:
          language: bash
          code: awk 'NR <= 5' table.tsv

  - text: Now I'll sum up each column, and draw a chart.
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
      - tool: run_code
        with:
          language: bash
          code: |
            LC_ALL=C awk -F '\t' '
              NR == 1 { columns = split($0, name, "\t"); next }
              NR == 2 { split($0, kind, "\t"); next }
              NR == FNR { for (c = 1; c <= columns; c++) if (!seen[c, $c]++) distinct[c]++; next }
              FNR == 1 { choose() }
              FNR > 2 && (!value || $value != "") {
                group = $by == "" ? "(empty)" : $by
                if (!(group in total)) groups[++count] = group
                total[group] += value ? $value : 1
              }
              # The bars are the text column with the fewest values, and their lengths the last column of numbers.
              function choose(    c) {
                for (c = 1; c <= columns; c++)
                  if (kind[c] == "number") value = c
                  else if (!by || distinct[c] > 1 && (distinct[by] == 1 || distinct[c] < distinct[by])) by = c
                if (!by) by = 1
                if (value == by) value = 0
              }
              function size(x) { return x < 0 ? -x : x }
              function xml(text, longest) {
                if (length(text) > longest) {
                  text = substr(text, 1, longest)
                  sub(/[\300-\377][\200-\277]*$/, "", text)
                  text = text "…"
                }
                gsub(/[\001-\037]/, " ", text); gsub(/&/, "\\&amp;", text); gsub(/</, "\\&lt;", text); gsub(/>/, "\\&gt;", text)
                return text
              }
              function write(x, y, style, text) { printf "<text x=\"%.1f\" y=\"%d\" %s>%s</text>\n", x, y, style, text >svg }
              END {
                bars = count < 12 ? count : 12
                for (i = 1; i <= bars; i++) {
                  for (j = i + 1; j <= count; j++)
                    if (size(total[groups[j]]) > size(total[groups[i]])) { group = groups[i]; groups[i] = groups[j]; groups[j] = group }
                  if (total[groups[i]] < low) low = total[groups[i]]
                  if (total[groups[i]] > high) high = total[groups[i]]
                }
                title = (value ? "Total " name[value] : "Rows") " by " name[by] (bars < count ? ": the largest " bars " of " count : "")
                scale = high > low ? 380 / (high - low) : 0
                zero = 220 - low * scale
                svg = ENVIRON["RUNMESH_OUTPUT"] "/chart.svg"
                printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"760\" height=\"%d\" font-family=\"sans-serif\" font-size=\"14\">\n", 84 + 34 * bars >svg
                print "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>" >svg
                write(24, 38, "font-size=\"18\" font-weight=\"bold\"", xml(title, 66))
                for (i = 1; i <= bars; i++) {
                  x = total[groups[i]]
                  y = 30 + 34 * i
                  write(210, y + 17, "text-anchor=\"end\"", xml(groups[i], 22))
                  printf "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"24\" fill=\"#2f6f9f\"/>\n", zero + (x < 0 ? x : 0) * scale, y, size(x) * scale >svg
                  write(zero + (x < 0 ? 0 : x) * scale + 8, y + 17, "fill=\"#444\"", sprintf("%.12g", x))
                }
                printf "<path d=\"M%.1f 58v%d\" stroke=\"#444\"/>\n</svg>\n", zero, 34 * bars + 2 >svg
                print "chart.svg: " title
              }' table.tsv table.tsv

  # `results` holds the results of the previous turn's calls.
  - text: ${{ results.map(r, r.stdout + r.stderr).join() }}
    delay: 15ms
