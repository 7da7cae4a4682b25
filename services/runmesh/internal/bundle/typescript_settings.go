package bundle

import (
	"net/url"
	"regexp"
	"sort"
	"strings"
	"unicode/utf16"

	"github.com/evanw/esbuild/pkg/api"
)

const noDefaultExport = `the file defines no workflow; write export default workflow({name: "hello"}, async (input, ctx) => {…}), with workflow from "runmesh/code"`

// flattened is a program as esbuild prints it: with no types, with what it imports from its own files, with a
// name for each thing that no other has, and with each declaration of the top level at the start of a line.
type flattened struct {
	project
	text      string
	sourceMap *sourceMap
	// lineStarts and constants are offsets, the latter by name.
	lineStarts []int
	constants  map[string]int
}

var (
	declarationPattern = regexp.MustCompile(`(?m)^var (\S+) = `)
	exportPattern      = regexp.MustCompile(`(\S+) as ([\w$]+)`)
)

func (p project) readSettings() (*program, error) {
	f, err := p.flatten()
	if err != nil {
		return nil, err
	}
	exported := map[string]string{}
	exports, _, _ := strings.Cut(f.text[strings.LastIndex(f.text, "\nexport {")+1:], "}")
	for _, match := range exportPattern.FindAllStringSubmatch(exports, -1) {
		exported[match[2]] = match[1]
	}
	e, name := &evaluation{}, exported["default"]
	// The definition may have gone from one name to another on its way to the export.
	for range mostNesting {
		offset, declared := f.constants[name]
		if !declared {
			break
		}
		l := e.at(f, offset)
		if name = l.next().text; (name == exported["$workflow"] || name == exported["$setup"]) && l.skip("(") {
			read := &program{language: "typescript", setup: name == exported["$setup"], settings: l.value()}
			if l.expect(","); e.mistakes != nil {
				return nil, e.mistakes
			}
			return read, nil
		} else if !l.endsStatement() {
			break
		}
	}
	return nil, startOf(p.path).mistake("%s", noDefaultExport)
}

func (p project) flatten() (*flattened, error) {
	text, origins, err := p.build(`export { default } from %s; export { workflow as $workflow, setup as $setup } from "runmesh/code";`, api.BuildOptions{
		Format: api.FormatESModule, Packages: api.PackagesExternal, Charset: api.CharsetUTF8,
		// The text of a template could start a line with anything.
		Supported: map[string]bool{"template-literal": false},
	})
	if err != nil {
		return nil, err
	}
	f := &flattened{project: p, text: text, sourceMap: origins, lineStarts: lineStartsOf(text), constants: map[string]int{}}
	for _, match := range declarationPattern.FindAllStringSubmatchIndex(f.text, -1) {
		f.constants[f.text[match[2]:match[3]]] = match[1]
	}
	return f, nil
}

func (f *flattened) scanAt(offset int) *scanner {
	return scan(f.text, offset, false)
}

func (f *flattened) constant(name string) (scope, int) {
	if offset, declared := f.constants[name]; declared {
		return f, offset
	}
	return nil, 0
}

func (f *flattened) placeOf(offset int) place {
	line := sort.SearchInts(f.lineStarts, offset+1) - 1
	source, at := f.sourceMap.find(line, len(utf16.Encode([]rune(f.text[f.lineStarts[line]:offset]))))
	file, err := url.PathUnescape(source)
	if source == "" || err != nil {
		return startOf(f.path)
	}
	return f.placeIn(file, at)
}
