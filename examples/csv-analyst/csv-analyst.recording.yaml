schema: runmesh.recording.v1
workflow: csv-analyst
run: run_aukakppboi3ymemon6yb477f
tenant: default
began: "2026-12-30T05:32:52.162909473Z"
input: {}
attachments:
  - id: "5pcdzfdq2vf6omj4ayxwhtw5v7"
    name: harvest.csv
    mime_type: text/csv
    size: 501
  - id: qhhtdrobmifu75euxoyx2xawcq
    name: tidy.awk
    mime_type: application/x-awk
    size: 11365
  - id: "56jlvzz43bxniclcjjpegbxcr4"
    name: xlsx.py
    mime_type: text/x-python
    size: 5430
history:
- clock: 2.613486ms
- call: tidy/command
  run: |
    table=$RUNMESH_FILES/$TABLE
    case $TABLE in *.[xX][lL][sS] | *.[xX][lL][sS]? | *.[oO][dD][sS])
      command -v python3 >/dev/null || { echo "A workbook needs python3 in the sandbox. Save it as CSV." >&2; exit 1; }
      python3 "$RUNMESH_FILES/xlsx.py" "$table" sheet.csv
      table=sheet.csv
    esac
    awk -f "$RUNMESH_FILES/tidy.awk" "$table"
  env:
    LC_ALL: C
    TABLE: harvest.csv
- answer: tidy/command
  at: 77.146524ms
  exit_code: 0
  stdout: "Read 12 rows under the header on line 1, separated by commas.\n"
- step: tidy
  output:
    stdout: "Read 12 rows under the header on line 1, separated by commas.\n"
    stderr: ""
    exit_code: 0
    attachments: []
  status: completed
- call: analyse/turn/0/model
  model: demo/analyst
  tools:
    - name: run_code
  messages:
    - role: system
      text: |
        You answer questions about a table by running code. Never guess a figure.
        The table is table.tsv in the working folder: tab-separated, with no quoting. Line 1 names the
        columns, line 2 says whether each holds "number" or "text", and the rows start on line 3.
        Count only on sh and POSIX awk. Draw one chart that bears on the question, with a title and
        its figures, as the SVG file "$RUNMESH_OUTPUT/chart.svg". Answer in a few lines of plain text.
    - role: user
      text: "How many rows does the table have, and what does each column hold?\n\nHow the file was read:\nRead 12 rows under the header on line 1, separated by commas.\n\n"
- answer: analyse/turn/0/model
  at: 328.835531ms
  model: demo/analyst
  text: I'll start with the columns and the first rows.
  tool_calls:
    - id: call_0_0
      name: run_code
      arguments:
        language: bash
        code: awk 'NR <= 5' table.tsv
  finish: tool_calls
  usage:
    input_tokens: 282
    output_tokens: 34
- call: analyse/turn/0/tool/0
  tool: run_code
  arguments:
    language: bash
    code: awk 'NR <= 5' table.tsv
- answer: analyse/turn/0/tool/0
  at: 346.007109ms
  result:
    stdout: "date\torchard\tvariety\tcrates\tweight_kg\ntext\ttext\ttext\tnumber\tnumber\n2025-09-01\tNorth Slope\tGala\t42\t761.5\n2025-09-02\tRiverside\tGala\t35\t628.0\n2025-09-04\tMill Lane, upper\tCox\t18\t322.4\n"
    stderr: ""
    exit_code: 0
- call: analyse/turn/1/model
  model: demo/analyst
  earlier: 3
  messages:
    - role: tool
      results:
        - id: call_0_0
          name: run_code
          text: "{\"stdout\":\"date\\torchard\\tvariety\\tcrates\\tweight_kg\\ntext\\ttext\\ttext\\tnumber\\tnumber\\n2025-09-01\\tNorth Slope\\tGala\\t42\\t761.5\\n2025-09-02\\tRiverside\\tGala\\t35\\t628.0\\n2025-09-04\\tMill Lane, upper\\tCox\\t18\\t322.4\\n\",\"stderr\":\"\",\"exit_code\":0}"
- answer: analyse/turn/1/model
  at: 626.80899ms
  model: demo/analyst
  text: Now I'll sum up each column, and draw a chart.
  tool_calls:
    - id: call_1_0
      name: run_code
      arguments:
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
    - id: call_1_1
      name: run_code
      arguments:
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
  finish: tool_calls
  usage:
    input_tokens: 389
    output_tokens: 1224
- call: analyse/turn/1/tool/0
  tool: run_code
  arguments:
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
- call: analyse/turn/1/tool/1
  tool: run_code
  arguments:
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
- answer: analyse/turn/1/tool/0
  at: 647.278023ms
  result:
    stdout: |
      The table has 12 rows and 5 columns.
      date: 12 values, all different
      orchard: 3 values, most often North Slope (5 rows)
      variety: 4 values, most often Gala (5 rows)
      crates: from 15 to 51, mean 31.83, total 382
      weight_kg: from 276.7 to 930.2, mean 592.14, total 6513.5; 1 empty
    stderr: ""
    exit_code: 0
- answer: analyse/turn/1/tool/1
  at: 653.753867ms
  result:
    stdout: "chart.svg: Total weight_kg by orchard\n"
    stderr: ""
    exit_code: 0
    attachments:
      - id: "4qupnuhiegnyamkbzvcyzyqvuy"
        name: chart.svg
        mimeType: image/svg+xml
        size: 822
  attachments:
    - id: "4qupnuhiegnyamkbzvcyzyqvuy"
      name: chart.svg
      mime_type: image/svg+xml
      size: 822
- call: analyse/turn/2/model
  model: demo/analyst
  earlier: 5
  messages:
    - role: tool
      results:
        - id: call_1_0
          name: run_code
          text: "{\"stdout\":\"The table has 12 rows and 5 columns.\\ndate: 12 values, all different\\norchard: 3 values, most often North Slope (5 rows)\\nvariety: 4 values, most often Gala (5 rows)\\ncrates: from 15 to 51, mean 31.83, total 382\\nweight_kg: from 276.7 to 930.2, mean 592.14, total 6513.5; 1 empty\\n\",\"stderr\":\"\",\"exit_code\":0}"
        - id: call_1_1
          name: run_code
          text: "{\"stdout\":\"chart.svg: Total weight_kg by orchard\\n\",\"stderr\":\"\",\"exit_code\":0,\"attachments\":[{\"id\":\"4qupnuhiegnyamkbzvcyzyqvuy\",\"name\":\"chart.svg\",\"mimeType\":\"image/svg+xml\",\"size\":822}]}"
- answer: analyse/turn/2/model
  at: 1.517491855s
  model: demo/analyst
  text: |
    The table has 12 rows and 5 columns.
    date: 12 values, all different
    orchard: 3 values, most often North Slope (5 rows)
    variety: 4 values, most often Gala (5 rows)
    crates: from 15 to 51, mean 31.83, total 382
    weight_kg: from 276.7 to 930.2, mean 592.14, total 6513.5; 1 empty
    chart.svg: Total weight_kg by orchard
  finish: end
  usage:
    input_tokens: 1759
    output_tokens: 81
- step: analyse
  output:
    text: |
      The table has 12 rows and 5 columns.
      date: 12 values, all different
      orchard: 3 values, most often North Slope (5 rows)
      variety: 4 values, most often Gala (5 rows)
      crates: from 15 to 51, mean 31.83, total 382
      weight_kg: from 276.7 to 930.2, mean 592.14, total 6513.5; 1 empty
      chart.svg: Total weight_kg by orchard
    json: null
    tool_calls:
      - name: run_code
        arguments:
          language: bash
          code: awk 'NR <= 5' table.tsv
        outcome: succeeded
        start_time: "2026-12-30T05:32:52.491745004Z"
        duration_ms: 17
      - name: run_code
        arguments:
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
        outcome: succeeded
        start_time: "2026-12-30T05:32:52.789718463Z"
        duration_ms: 20
      - name: run_code
        arguments:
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
        outcome: succeeded
        start_time: "2026-12-30T05:32:52.789718463Z"
        duration_ms: 26
    turns: 3
    usage:
      inputTokens: 2430
      outputTokens: 1339
      cacheReadTokens: 0
      cacheWriteTokens: 0
      costUsd: 0
    attachments:
      - id: "4qupnuhiegnyamkbzvcyzyqvuy"
        name: chart.svg
        mimeType: image/svg+xml
        size: 822
    stop_reason: text
  status: completed
end:
  output:
    notes:
      - Read 12 rows under the header on line 1, separated by commas.
    answer:
      - The table has 12 rows and 5 columns.
      - "date: 12 values, all different"
      - "orchard: 3 values, most often North Slope (5 rows)"
      - "variety: 4 values, most often Gala (5 rows)"
      - "crates: from 15 to 51, mean 31.83, total 382"
      - "weight_kg: from 276.7 to 930.2, mean 592.14, total 6513.5; 1 empty"
      - "chart.svg: Total weight_kg by orchard"
    charts:
      - id: "4qupnuhiegnyamkbzvcyzyqvuy"
        name: chart.svg
        mimeType: image/svg+xml
        size: 822
  status: completed
