# Reads a table as people and spreadsheets save it, and writes it to table.tsv: the columns' names,
# their kinds ("number" or "text"), then the rows. It prints all that it skipped or had to assume,
# and stops where a guess could give wrong figures.
#
#   LC_ALL=C awk -f tidy.awk FILE

BEGIN {
  file = ARGV[1]
  find_encoding()
  find_separator()
  survey()
  for (c = 1; c <= columns; c++) choose_kind(c)
  write("table.tsv")
  print "Read " some(rows, "row") " under the header on line " header_line ", separated by " separator_name[separator] "."
  printf "%s", notes
  if (note_count > 20) print "There are " (note_count - 20) " more notes like these."
  exit
}

function note(text) { if (++note_count <= 20) notes = notes text "\n" }
function fail(text) { print text | "cat >&2"; close("cat >&2"); exit 1 }
function some(n, thing) { return n " " thing (n == 1 ? "" : "s") }

# Bytes and lines

function find_encoding(    nul, rest) {
  nul = sprintf("%c", 0)
  while (next_line()) {
    if (line_number == 1 && line ~ /^(\377\376|\376\377)/) return convert("UTF-16")
    if (line ~ /[\001-\010]/ || (length(nul) && index(line, nul)))
      fail("Line " line_number " is not text. Export the table as CSV in UTF-8.")
    if (line_number == 1 && line ~ /\r./ && (getline rest < file) <= 0) RS = "\r"
    rest = line
    gsub(/[\302-\337][\200-\277]|[\340-\357][\200-\277][\200-\277]|[\360-\364][\200-\277][\200-\277][\200-\277]/, "", rest)
    if (rest ~ /[\200-\377]/) {
      note("Line " line_number " is not UTF-8, so the file was read as Windows-1252.")
      return convert("WINDOWS-1252")
    }
  }
}

function convert(encoding,    quoted) {
  quoted = file
  gsub(/'/, "'\"'\"'", quoted)
  if (system("iconv -f " encoding " -t UTF-8 < '" quoted "' > utf8.csv"))
    fail("The file seems to be in " encoding ", and iconv could not convert it. Save it as UTF-8.")
  rewind()
  file = "utf8.csv"
}

function rewind() { close(file); line_number = 0 }

function next_line() {
  if ((getline line < file) <= 0) return 0
  if (++line_number == 1) sub(/^\357\273\277/, "", line)
  sub(/\r+$/, "", line)
  return 1
}

# Records

# Reads cell[1..cells]. Sets `filled` to how many hold something, `last` to the last that does, and
# `flaw` to what is wrong with the record's quotes.
function next_record(    c) {
  if (!next_line()) return 0
  record_line = line_number
  flaw = ""
  cells = index(line, "\"") ? split_quoted() : split(line, cell, separator)
  filled = last = 0
  for (c = 1; c <= cells; c++) {
    gsub(/[\t\r]|\302\240|\342\200\257/, " ", cell[c])
    gsub(/^ +| +$/, "", cell[c])
    if (cell[c] != "") { filled++; last = c }
  }
  return 1
}

function split_quoted(    n, at, text, bare) {
  split("", cell)
  do {
    bare = !sub(/^ *"/, "", line)
    text = bare ? "" : quoted_text()
    at = index(line, separator)
    cell[++n] = at ? substr(line, 1, at - 1) : line
    if (!bare && cell[n] ~ /[^ ]/ && flaw == "") flaw = "text follows a closing quote; write a quote inside a cell as \"\""
    cell[n] = text cell[n]
    line = substr(line, at + 1)
  } while (at)
  return n
}

function quoted_text(    text, at) {
  for (;;) {
    if (at = index(line, "\"")) {
      text = text substr(line, 1, at - 1)
      line = substr(line, at + 1)
      if (!sub(/^"/, "", line)) return text
      text = text "\""
    } else {
      text = text line " "
      if (line_number - record_line < 1000 && next_line()) continue
      flaw = "a quote is not closed within 1,000 lines"
      line = ""
      return text
    }
  }
}

# The separator is the one that cuts the most of the first records into the same number of cells.
function find_separator(    candidates, i, best, best_score, best_width) {
  split("\t/;/|/,", candidates, "/")
  separator_name["\t"] = "tabs"; separator_name[";"] = "semicolons"
  separator_name["|"] = "bars"; separator_name[","] = "commas"
  best = ","
  best_width = 1
  for (i = 1; i <= 4; i++) {
    separator = candidates[i]
    if (try_separator() > best_score + 0) { best = separator; best_score = score; best_width = width }
  }
  separator = best
  width = best_width
}

function try_separator(    records, cut, with_cells, with_last) {
  score = width = 0
  for (rewind(); records < 200 && next_record();) {
    records += filled > 0
    if (flaw != "" || last < 2) continue
    cut++
    if (++with_cells[cells] > score) score = with_cells[cells]
    if (++with_last[last] >= with_last[width] + 0) width = last
  }
  return 3 * cut >= records ? score : 0
}

# Rows

# Moves to the next row of data. With `aloud` set, it notes what it passes over.
function next_row(aloud,    first) {
  while (next_record()) {
    if (flaw != "") fail("Line " record_line ": " flaw ".")
    for (first = 1; first < last && cell[first] == ""; first++) continue
    if (!filled) blank_lines += aloud
    else if (!header_line && cells >= width && (2 * filled > width || (first > 1 && last >= width))) take_header()
    else if (record_line == header_line || record_line == units_line) continue
    else if (!header_line || record_line < header_line) skip(aloud, "comes before the header")
    else if (joined() == header) skip(aloud, "repeats the header")
    else if (last == 1 && columns > 1 && (cells == 1 || columns > 2)) skip(aloud, "has only one cell")
    else if (tolower(cell[first]) ~ /^((grand |sub-?)?totals?|sum):?$/ && columns > 1) skip(aloud, "looks like a total")
    else if (last > columns) fail("Line " record_line " has " last " cells, and the header on line " header_line " has " columns ". Put quotes around cells that hold " separator_name[separator] ".")
    else return 1
  }
  return 0
}

function skip(aloud, reason) {
  if (aloud) note("Skipped line " record_line ", which " reason ": " substr(joined(), 1, 60))
}

function joined(    c, text) {
  for (c = 1; c <= last; c++) text = text (c > 1 ? ", " : "") cell[c]
  return text
}

function take_header(    c, figures) {
  header_line = record_line
  header = joined()
  columns = cells
  for (c = 1; c <= columns; c++) {
    name[c] = cell[c]
    figures += is_number(figure(cell[c]), ".") || is_number(figure(cell[c]), ",")
  }
  if (figures == filled) fail("Line " header_line " should name the columns, and holds only numbers. Add a header, and put quotes around numbers that hold " separator_name[separator] ".")
  if (figures) note("Line " header_line " was taken as the header, though it holds numbers. If it is data, add a header above it.")
}

function survey(    c, top, top_line) {
  for (rewind(); next_row(1); rows++) {
    if (cells < columns && cells < width) note("Line " record_line " has only " cells " cells, so the rest count as empty.")
    if (!rows) top_line = record_line
    for (c = 1; c <= last; c++) if (rows) survey_cell(c, cell[c], record_line); else top[c] = cell[c]
  }
  if (!rows) fail("The file has no rows of data" (header_line ? " under its header on line " header_line : "") ".")
  if (holds_units(top)) {
    note("Skipped line " top_line ", which has only words above columns of numbers, like a row of units.")
    units_line = top_line
    rows--
  } else for (c = 1; c <= columns; c++) survey_cell(c, top[c], top_line)
  if (blank_lines) note("Skipped " some(blank_lines, "blank line") ".")
}

function holds_units(top,    c, found) {
  for (c = 1; c <= columns; c++) {
    if (top[c] ~ /^[^A-Za-z]*[0-9]/) return 0
    if (numbers[c] > 1 && !(c in word) && !is_missing(top[c])) found = 1
  }
  return found
}

function write(path,    c, names, kinds, row) {
  for (c = 1; c <= columns; c++) {
    if (!kind[c]) continue
    names = names "\t" name[c]
    kinds = kinds "\t" kind[c]
  }
  print substr(names, 2) "\n" substr(kinds, 2) > path
  for (rewind(); next_row(0);) {
    row = ""
    for (c = 1; c <= columns; c++) if (kind[c]) row = row "\t" (kind[c] == "number" ? plain_number(cell[c], decimal[c]) : cell[c])
    print substr(row, 2) > path
  }
  if (close(path)) fail("Could not write " path ".")
}

# Numbers

function is_missing(text) { return text == "" || tolower(text) ~ /^(-+|#?n\/?a|nan|null|none|\?)$/ }

# Strips a cell down to a sign, digits and their marks, and sets `unit` to what else it had: $, % or kg.
function figure(text,    digit) {
  unit = ""
  if (index(text, "\357\274")) {
    for (digit = 0; digit <= 9; digit++) gsub("\357\274" sprintf("%c", 144 + digit), digit, text)
    gsub(/\357\274\216/, ".", text)
  }
  if (match(text, / ?([$%]|\342\202\254|\302\243|\302\245) ?| [A-Za-z][A-Za-z]?[A-Za-z]?$/)) {
    unit = substr(text, RSTART, RLENGTH)
    gsub(/ /, "", unit)
    text = substr(text, 1, RSTART - 1) substr(text, RSTART + RLENGTH)
  }
  sub(/^\342\210\222/, "-", text)
  sub(/^\+/, "", text)
  if (text ~ /^\(.*\)$/) text = "-" substr(text, 2, length(text) - 2)
  else if (text ~ /^[0-9].*-$/) text = "-" substr(text, 1, length(text) - 1)
  gsub(/'|\342\200\231/, " ", text)
  return text
}

# A leading zero marks a code, and so do more digits than awk can hold exactly.
function is_number(text, mark) {
  if (text !~ /^-?[.,]?[0-9]/ || (text ~ /^-?[0-9]+$/ && length(text) > 15)) return 0
  if (mark == ".") return text ~ /^-?(0|[1-9][0-9]*|[1-9][0-9]?[0-9]?([, ][0-9][0-9][0-9])+)?(\.[0-9]+)?([eE][-+]?[0-9]+)?$/
  return text ~ /^-?(0|[1-9][0-9]*|[1-9][0-9]?[0-9]?([. ][0-9][0-9][0-9])+)?(,[0-9]+)?([eE][-+]?[0-9]+)?$/
}

function plain_number(text, mark) {
  if (is_missing(text)) return ""
  text = figure(text)
  if (mark == ".") gsub(/[, ]/, "", text)
  else { gsub(/[. ]/, "", text); sub(/,/, ".", text) }
  return text
}

function survey_cell(c, text, at,    digits, point, comma, where) {
  if (text == "") return
  if (is_missing(text)) { missing[c]++; missing_text[c] = text; return }
  values[c]++
  digits = figure(text)
  point = is_number(digits, ".")
  comma = is_number(digits, ",")
  where = substr(text, 1, 40) " on line " at
  if (!point && !comma) { if (!(c in word)) word[c] = where; return }
  numbers[c]++
  if (point && !comma) needs_point[c] = where
  if (comma && !point) needs_comma[c] = where
  if (point && comma && digits ~ /[.,]/ && !(c in either)) either[c] = where
  if (unit != "" && (c in units) && units[c] != unit) other_unit[c] = where
  else if (unit != "") units[c] = unit
}

function choose_kind(c,    obstacle) {
  if (name[c] == "" && !values[c]) return
  if (name[c] == "") name[c] = "column " c
  if (c in word) obstacle = "it has " word[c]
  else if (c in other_unit) obstacle = "it has both " units[c] " and " other_unit[c]
  else if ((c in needs_point) && (c in needs_comma)) obstacle = "it has both " needs_point[c] " and " needs_comma[c]
  kind[c] = numbers[c] && obstacle == "" ? "number" : "text"
  if (kind[c] == "text") {
    if (2 * numbers[c] >= values[c] && numbers[c]) note(name[c] " was read as text, because " obstacle ".")
    return
  }
  decimal[c] = (c in needs_comma) || (!(c in needs_point) && separator == ";") ? "," : "."
  if (c in needs_comma) note(name[c] " has decimal commas, as in " needs_comma[c] ".")
  else if ((c in either) && !(c in needs_point))
    note(name[c] " is ambiguous: " either[c] " was read with \"" decimal[c] "\" as the decimal mark. If that is wrong, save the column without thousands separators.")
  if (c in units) note(name[c] " is in " units[c] ".")
  if (missing[c]) note(name[c] " has " some(missing[c], "cell") " like " missing_text[c] ", counted as empty.")
}
