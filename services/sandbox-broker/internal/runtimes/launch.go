package runtimes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/shell"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// launch returns the command that runs a script, which starts a program from an npm package.
func (s *session) launch(command driver.Command, program, npmPackage, script string) driver.Command {
	missing := fmt.Sprintf("%s is not on the sandbox's PATH; run `npm install --global --prefix /usr/local %s` "+
		"in a workflow that leaves a snapshot, and name that in sandbox.from, or run it on the broker's host", program, npmPackage)
	command.Script = fmt.Sprintf("command -v %s >/dev/null || { %s >&2; exit 127; }\n%s\n", program, shell.Line("echo", missing), script)
	s.log = heldLog{to: command.Stderr}
	command.Stderr = &s.log
	return command
}

// inWorkspace returns the command of an MCP server, for a program in another folder to start it where it expects to be.
func inWorkspace(server Server, program driver.Command) []string {
	// The way is relative because some drivers keep the workspace elsewhere.
	way, err := filepath.Rel(program.WorkDir(), driver.Workspace)
	if err != nil || way == "." {
		return server.Command
	}
	return append([]string{"sh", "-c", `cd "$0" && exec "$@"`, way}, server.Command...)
}

// block is a piece of what a tool returned, in MCP's form or Anthropic's.
type block struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// outputOf returns a result's text. It only names images and the like, which would swell the journal.
func outputOf(blocks []block) json.RawMessage {
	texts := make([]string, len(blocks))
	for i, b := range blocks {
		if texts[i] = b.Text; b.Type != "text" {
			texts[i] = "(" + b.Type + ")"
		}
	}
	return raw(strings.Join(texts, "\n"))
}

func raw(value any) json.RawMessage { return json.RawMessage(jsontext.Of(value)) }

// heldLog keeps the end of a program's standard error, which is noise unless the program dies.
type heldLog struct {
	to  io.Writer
	end []byte
}

func (l *heldLog) Write(data []byte) (int, error) {
	const kept = 8 << 10
	l.end = append(l.end, data...)
	l.end = l.end[max(len(l.end)-kept, 0):]
	return len(data), nil
}

func (l *heldLog) show() (err error) {
	if len(l.end) > 0 {
		_, err = l.to.Write(l.end)
	}
	return err
}

// decode reads a vendor's line. Lines of other types may use a field's name for something else, so it passes over those fields.
func decode(line []byte, into any) error {
	if err := json.Unmarshal(line, into); err != nil && !errors.As(err, new(*json.UnmarshalTypeError)) {
		return breach("it wrote %.200q, which is no JSON", line)
	}
	return nil
}
