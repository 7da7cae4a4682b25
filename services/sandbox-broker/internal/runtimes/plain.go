package runtimes

import (
	"encoding/json"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// plain is the adapter of a program that speaks the protocol itself.
type plain struct{}

func (plain) start(s *session, asked driver.Command) driver.Command {
	s.stdin.Put(s.raw)
	return asked
}

func (plain) read(s *session, text []byte) error {
	var line Line
	if err := json.Unmarshal(text, &line); err != nil {
		return breach("it wrote %.200q, and standard output is for JSON lines alone: %v", text, err)
	}
	return s.tell(line, func(verdict Verdict) { s.send(verdict) })
}
