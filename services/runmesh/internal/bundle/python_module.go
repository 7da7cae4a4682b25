package bundle

import (
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// module is as much of a Python file as it takes to find its imports and its settings.
type module struct {
	folder     *folder
	file, text string
	lineStarts []int

	// imports has the full names of all that may be modules, and bound the full name that each imported name stands for.
	imports []string
	bound   map[string]string
	// assigned has the offset of each name's value, or variable, and decorators those after each @ at the top level.
	assigned   map[string]int
	decorators []int

	// unbalanced is the first string or bracket that is not closed.
	unbalanced, badImports Mistakes
}

// variable stands for the offset of a value that is not a constant's.
const variable = -1

func readModule(f *folder, file, text string) *module {
	m := &module{folder: f, file: file, text: text, lineStarts: lineStartsOf(text), bound: map[string]string{}, assigned: map[string]int{}}
	s := scan(text, 0, true)
	// local is set inside a function or a class, whose names are not the module's.
	for local, startsLine := false, true; s.kind != endOfFile; {
		first := m.next(s)
		atTop := startsLine && first.kind != endOfLine && (first.offset == 0 || text[first.offset-1] == '\n')
		if atTop {
			local = slices.Contains([]string{"def", "async", "class"}, first.text)
		}
		switch {
		case first.text == "import":
			m.readImport(s)
		case first.text == "from":
			m.readFrom(s, first)
		case atTop && first.text == "@":
			m.decorators = append(m.decorators, s.offset)
		case startsLine && !local && first.kind == word:
			m.readAssignment(s, first.text, atTop)
		}
		startsLine = first.kind == endOfLine
	}
	if len(s.open) > 0 && m.unbalanced == nil {
		m.unbalanced = m.placeOf(s.open[0].offset).mistake("this %s is never closed", s.open[0].text)
	}
	return m
}

var openerOf = map[string]string{")": "(", "]": "[", "}": "{"}

// next is the scanner's, with a look at whether the token is in balance.
func (m *module) next(s *scanner) token {
	switch opener := openerOf[s.text]; {
	case m.unbalanced != nil:
	case s.kind == unclosed:
		m.unbalanced = m.placeOf(s.offset).mistake("this string is never closed")
	case opener != "" && (len(s.open) == 0 || s.open[len(s.open)-1].text != opener):
		m.unbalanced = m.placeOf(s.offset).mistake("this %s closes no %s", s.text, opener)
	}
	return s.next()
}

// dotted reads a name like a.b.c, which is empty if there is none.
func dotted(s *scanner) string {
	var parts []string
	for s.kind == word && s.text != "import" {
		if parts = append(parts, s.next().text); !s.skip(".") {
			break
		}
	}
	return strings.Join(parts, ".")
}

func (m *module) readImport(s *scanner) {
	for more := true; more; more = s.skip(",") {
		name := dotted(s)
		if m.imports = append(m.imports, name); s.skip("as") {
			m.bound[dotted(s)] = name
		}
	}
}

// readFrom passes over the `from` of a `yield` or a `raise`.
func (m *module) readFrom(s *scanner, from token) {
	dots := 0
	for s.text == "." || s.text == "..." {
		dots += len(s.next().text)
	}
	parent := dotted(s)
	if !s.skip("import") {
		return
	}
	if packages := strings.Split(m.file, "/"); dots >= len(packages) {
		m.badImports = append(m.badImports, m.placeOf(from.offset).mistake("this relative import leaves the program's packages; import the module by its name")...)
		return
	} else if dots > 0 {
		parent = strings.TrimSuffix(strings.Join(packages[:len(packages)-dots], ".")+"."+parent, ".")
	}
	m.imports = append(m.imports, parent)
	for s.skip("("); s.kind == word; s.skip(",") {
		name := s.next().text
		local := name
		if s.skip("as") {
			local = dotted(s)
		}
		m.imports, m.bound[local] = append(m.imports, parent+"."+name), parent+"."+name
	}
}

// readAssignment takes any statement that starts with a name. A constant is assigned once, outside any block.
func (m *module) readAssignment(s *scanner, name string, atTop bool) {
	if s.text == ":" && !slices.Contains([]string{"try", "else", "except", "finally"}, name) {
		for !s.endsStatement() && (s.text != "=" || len(s.open) > 0) {
			m.next(s)
		}
	}
	if _, again := m.assigned[name]; atTop && !again && s.skip("=") {
		m.assigned[name] = s.offset
	} else if slices.Contains([]string{"=", "+=", "|=", "[", "."}, s.text) {
		m.assigned[name] = variable
	}
}

func (m *module) scanAt(offset int) *scanner {
	return scan(m.text, offset, true)
}

func (m *module) placeOf(offset int) place {
	line := sort.SearchInts(m.lineStarts, offset+1)
	return place{m.folder.onDisk(m.file), yamldoc.Position{Line: line, Column: utf8.RuneCountInString(m.text[m.lineStarts[line-1]:offset]) + 1}}
}

func (m *module) constant(name string) (scope, int) {
	for range mostNesting {
		if offset, own := m.assigned[name]; own && offset != variable && m.bound[name] == "" {
			return m, offset
		} else if own {
			break
		}
		full := m.bound[name]
		dot := strings.LastIndexByte(full, '.')
		if m, name = m.folder.modules[m.folder.fileOf(full[:max(dot, 0)])], full[dot+1:]; m == nil {
			break
		}
	}
	return nil, 0
}

// readSettings also returns the name of the function that they are those of.
func (m *module) readSettings() (read *program, function string, _ error) {
	e := &evaluation{}
	for _, offset := range m.decorators {
		l := e.at(m, offset)
		decorator := dotted(l.scanner)
		if first, _, _ := strings.Cut(decorator, "."); m.bound[first] != "" {
			decorator = m.bound[first] + decorator[len(first):]
		}
		switch at := m.placeOf(offset); {
		case decorator != "runmesh.code.workflow" && decorator != "runmesh.code.setup":
			continue
		case read != nil:
			return nil, "", at.mistake("this is the file's second workflow; give each its own file")
		case !l.skip("("):
			return nil, "", at.mistake(`the workflow has no settings; write it like @workflow(name="hello")`)
		default:
			read = &program{language: "python", setup: decorator == "runmesh.code.setup", settings: l.object(at, ")")}
		}
		for l.kind != endOfFile && !l.skip("def") {
			l.next()
		}
		if function = l.text; e.mistakes != nil {
			return nil, "", e.mistakes
		}
	}
	if function == "" {
		return nil, "", m.placeOf(0).mistake(`the file defines no workflow; put @workflow(name="hello"), from runmesh.code, above async def main(input, ctx)`)
	}
	return read, function, nil
}
