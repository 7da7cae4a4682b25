package bundle

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// sourceMap leads from what esbuild wrote to what it read.
type sourceMap struct {
	sources []string
	// lines has the segments of each line that was written, in their order.
	lines [][]segment
}

// segment counts from 0, and its columns in units of UTF-16.
type segment struct {
	writtenColumn, source, line, column int
}

func readSourceMap(data []byte) (*sourceMap, error) {
	var file struct {
		Sources  []string
		Mappings string
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	m := &sourceMap{sources: file.Sources}
	var last segment
	for line := range strings.SplitSeq(file.Mappings, ";") {
		var segments []segment
		last.writtenColumn = 0
		for encoded := range strings.SplitSeq(line, ",") {
			// Each number is the difference from that of the segment before.
			switch steps := readVLQs(encoded); {
			case len(steps) >= 4:
				last = segment{last.writtenColumn + steps[0], last.source + steps[1], last.line + steps[2], last.column + steps[3]}
				segments = append(segments, last)
			case len(steps) > 0:
				last.writtenColumn += steps[0]
			}
		}
		m.lines = append(m.lines, segments)
	}
	return m, nil
}

// thin keeps only the first segment of each stretch that comes from one of some sources.
func (m *sourceMap) thin(chosen func(source string) bool) {
	for i, line := range m.lines {
		m.lines[i] = slices.CompactFunc(line, func(a, b segment) bool { return a.source == b.source && chosen(m.sources[a.source]) })
	}
}

// comment returns the line that gives a script the map, with a text before the path of each source.
func (m *sourceMap) comment(root string) string {
	lines, last := make([]string, len(m.lines)), segment{}
	for i, line := range m.lines {
		encoded := make([]string, len(line))
		last.writtenColumn = 0
		for j, s := range line {
			encoded[j], last = writeVLQs(s.writtenColumn-last.writtenColumn, s.source-last.source, s.line-last.line, s.column-last.column), s
		}
		lines[i] = strings.Join(encoded, ",")
	}
	file := jsontext.Of(map[string]any{"version": 3, "sourceRoot": root, "sources": m.sources, "names": []string{}, "mappings": strings.Join(lines, ";")})
	return "//# sourceMappingURL=data:application/json;base64," + base64.StdEncoding.EncodeToString([]byte(file)) + "\n"
}

// A number has its sign in its lowest bit, and is written five bits to a digit. All but its last digit have the bit more.
const digits, more = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", 32

func writeVLQs(numbers ...int) string {
	var encoded []byte
	for _, number := range numbers {
		bits := number << 1
		if number < 0 {
			bits = -bits | 1
		}
		for ; bits >= more; bits /= more {
			encoded = append(encoded, digits[bits%more+more])
		}
		encoded = append(encoded, digits[bits])
	}
	return string(encoded)
}

func readVLQs(encoded string) (numbers []int) {
	bits, shift := 0, 0
	for _, c := range encoded {
		digit := strings.IndexRune(digits, c)
		if bits, shift = bits|digit%more<<shift, shift+5; digit < more {
			numbers = append(numbers, (bits>>1)*(1-2*(bits&1)))
			bits, shift = 0, 0
		}
	}
	return numbers
}

// find returns the source of a place that was written, which is empty if there is none, and the position in it.
func (m *sourceMap) find(line, column int) (source string, at yamldoc.Position) {
	if line >= len(m.lines) {
		return "", at
	}
	for i, s := range m.lines[line] {
		if i == 0 || s.writtenColumn <= column {
			source, at = m.sources[s.source], yamldoc.Position{Line: s.line + 1, Column: s.column + 1}
		}
	}
	return source, at
}
