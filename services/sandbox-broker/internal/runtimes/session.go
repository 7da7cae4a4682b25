package runtimes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/jsontext"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/dialogue"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// lingering is how long a runtime may take to exit after its last line.
const lingering = 10 * time.Second

// adapter turns a program into a runtime.
type adapter interface {
	// start returns the command, given the one that the run asks for. The session carries its input and output.
	start(s *session, asked driver.Command) (driver.Command, error)
	// read takes a line of the program's standard output, and tells the session what it means.
	read(s *session, line []byte) error
}

var adapters = map[string]func() adapter{
	"command": func() adapter { return plain{} },
}

// session is one process of a runtime.
type session struct {
	Task
	// raw is the task as the run wrote it.
	raw string
	// stdin is the program's standard input.
	stdin *dialogue.Outbox

	ctx  context.Context
	kill context.CancelCauseFunc
	talk *dialogue.Talk
	// before has the files as the process found them. It goes with `init`.
	before    *eventv1.SandboxCheckpoint
	connected bool
	// last is `done` or `error`.
	last *Line
}

var errLingers = errors.New("the runtime did not exit after its last line")

// Run runs a runtime to its end.
func Run(ctx context.Context, talk *dialogue.Talk, asked *brokerv1.Command) (*brokerv1.Exit, error) {
	s := &session{raw: string(asked.GetStdin()), stdin: dialogue.NewOutbox(), talk: talk}
	defer s.stdin.Close()
	s.ctx, s.kill = context.WithCancelCause(ctx)
	defer s.kill(nil)
	newAdapter := adapters[asked.GetDialogue().GetRuntime()]
	if newAdapter == nil {
		return nil, fmt.Errorf("this sandbox-broker has no runtime %q; upgrade it", asked.GetDialogue().GetRuntime())
	}
	program := newAdapter()
	err := json.Unmarshal(asked.GetStdin(), &s.Task)
	var command driver.Command
	if err == nil {
		s.before, err = talk.Save(ctx)
	}
	if err == nil {
		command, err = program.start(s, talk.Command)
	}
	if err != nil {
		return nil, err
	}
	command.Stdin, command.Stdout = s.stdin, dialogue.Lines(talk.Limit, func(line []byte) error { return program.read(s, line) })
	exit, err := talk.Run(s.ctx, command)
	if errors.Is(context.Cause(s.ctx), errLingers) {
		exit, err = &brokerv1.Exit{}, nil
	}
	switch {
	case err != nil:
		return nil, err
	case s.last != nil && s.last.Type == "done":
		exit.Result, err = s.result(ctx, cmp.Or(asked.GetDialogue().GetBaseline(), s.before.GetId()), command.WorkDir())
		return exit, err
	case talk.Meter.OverBudget():
		return nil, &dialogue.Failure{Code: fault.BudgetExceeded, Message: "a model call of the runtime's did not fit a budget"}
	case s.last != nil:
		return nil, &dialogue.Failure{Code: fault.Failed, Message: "the runtime failed: " + s.last.Message}
	default:
		return exit, nil
	}
}

func breach(format string, args ...any) error {
	return &dialogue.Failure{Code: fault.Failed, Message: "the runtime breaks its protocol: " + fmt.Sprintf(format, args...)}
}

// tell passes a line on to the run. Decide gets the verdict on a `permission`, and must not block.
func (s *session) tell(line Line, decide func(Verdict)) (err error) {
	if err := s.check(line); err != nil || s.last != nil {
		return err
	}
	remark := &brokerv1.ConverseResponse{}
	switch line.Type {
	case "init":
		s.connected, remark.Checkpoint = true, s.before
	case "text", "thinking":
		if line.Partial {
			map[string]func(string){"text": s.talk.Live.Text, "thinking": s.talk.Live.Thinking}[line.Type](line.Text)
		}
		if line.Partial || line.Text == "" {
			return nil
		}
	case "tool_result":
		remark.Checkpoint, err = s.talk.Save(s.ctx)
	case "usage":
		remark.Usage = s.talk.Meter.Take()
	case "done", "error":
		s.last = &line
		s.stdin.Close()
		time.AfterFunc(lingering, func() { s.kill(errLingers) })
		return nil
	case "tool_use", "permission":
	default:
		// A later version of the protocol may have more.
		return nil
	}
	remark.Line = jsontext.Of(line)
	return cmp.Or(err, s.talk.Say(s.ctx, remark, func(reply string) {
		var verdict Verdict
		if json.Unmarshal([]byte(reply), &verdict) == nil && decide != nil {
			decide(verdict)
		}
	}))
}

// longestName bounds a session's id, a call's and a tool's name.
const longestName = 256

func (s *session) check(line Line) error {
	usesTool := line.Type == "tool_use" || line.Type == "permission"
	switch missing := s.lacks(line.Capabilities); {
	case !s.connected && line.Type != "init" && line.Type != "error":
		return breach("its first line has the type %.80q, and not `init`", line.Type)
	case line.Type == "init" && missing != nil:
		return &dialogue.Failure{Code: fault.Failed, Message: "the agent needs a runtime that declares the capabilities: " + strings.Join(missing, ", ")}
	case (usesTool || line.Type == "tool_result") && line.ID == "", usesTool && line.Name == "":
		return breach("a line of the type `%s` has no id, or no name", line.Type)
	case max(len(line.Session), len(line.ID), len(line.Name), len(strings.Join(line.Capabilities, ""))) > longestName:
		return breach("a line of the type `%s` has an id or a name of over %d bytes", line.Type, longestName)
	default:
		return nil
	}
}
