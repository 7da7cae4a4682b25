package runtimes

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// firstLine is how long a command may take over its `init`. One that has not sent it by then is most likely waiting for
// input that will never come.
const firstLine = 2 * time.Minute

var errSilent = breach("it wrote no line in %v; flush standard output after each, "+
	"and read standard input a line at a time, since that stays open", firstLine)

var lineTypes = []string{"init", "text", "thinking", "tool_use", "permission", "tool_result", "usage", "done", "error"}

// plain is the adapter of a program that speaks the protocol itself.
type plain struct {
	silence *time.Timer
}

func (p *plain) start(s *session, asked driver.Command) driver.Command {
	kill := s.kill
	p.silence = time.AfterFunc(firstLine, func() { kill(errSilent) })
	s.stdin.Put(s.raw)
	return asked
}

func (p *plain) read(s *session, text []byte) error {
	p.silence.Stop()
	var line Line
	err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &line)
	switch mistyped := new(json.UnmarshalTypeError); {
	case err == nil:
	case !errors.As(err, &mistyped) || line.Type == "":
		return breach("it wrote %.200q, and standard output is for JSON lines alone: %v", text, err)
	case slices.Contains(lineTypes, line.Type):
		return breach("`%s` must be of the type %s, and is a JSON %s in %.200q", mistyped.Field, mistyped.Type, mistyped.Value, text)
	}
	if err := checkAsking(s, line); err != nil {
		return err
	}
	return s.tell(line, func(verdict Verdict) { s.send(verdict) })
}

// checkAsking finds the mistakes with which a call would pass an approval by, and nobody notice.
func checkAsking(s *session, line Line) error {
	switch call := s.open[line.ID]; {
	case call == nil || s.Permissions != "ask":
	case line.Type == "permission" && !call.asked && line.Name != call.name:
		return breach("it asks about %.80q with the id %q, which its call of %q still has; give each call its own", line.Name, line.ID, call.name)
	case line.Type == "tool_result" && !line.IsError && !call.answered.Load():
		return breach("it called %q without leave; send `permission` first, and wait for the answer", call.name)
	}
	return nil
}
