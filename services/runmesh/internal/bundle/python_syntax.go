package bundle

import (
	"context"
	"encoding/json"
	"os/exec"
	"strings"
	"time"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// compiler parses texts and runs none of them. A Python that is too old for the library has no say.
const compiler = `
import json, sys
assert sys.version_info >= (3, 10)
found = []
for file, text in sorted(json.load(sys.stdin.buffer).items()):
    try:
        compile(text, "<program>", "exec", dont_inherit=True)
    except SyntaxError as error:
        found.append({"file": file, "line": error.lineno, "column": error.offset, "message": error.msg})
print(json.dumps({"version": "%d.%d" % sys.version_info[:2], "found": found}))
`

const compileTimeout = 30 * time.Second

// compile has this machine's python3 check the modules' syntax, and reports whether there is one that could.
func (f *folder) compile() (mistakes Mistakes, compiled bool) {
	ctx, cancel := context.WithTimeout(context.Background(), compileTimeout)
	defer cancel()
	// With these flags it imports nothing from the current folder, the environment or site-packages.
	command := exec.CommandContext(ctx, "python3", "-I", "-S", "-c", compiler)
	command.Stdin = strings.NewReader(jsontext.Of(f.texts()))
	var verdict struct {
		Version string
		Found   []struct {
			File, Message string
			Line, Column  int
		}
	}
	if output, err := command.Output(); err != nil || json.Unmarshal(output, &verdict) != nil {
		return nil, false
	}
	for _, found := range verdict.Found {
		at := place{f.onDisk(found.File), yamldoc.Position{Line: max(found.Line, 1), Column: max(found.Column, 1)}}
		mistakes = append(mistakes, at.mistake("%s (in Python %s)", found.Message, verdict.Version)...)
	}
	return mistakes, true
}
