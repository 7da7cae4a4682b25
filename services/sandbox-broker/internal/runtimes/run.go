package runtimes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/dialogue"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// adapter turns one process of a program into a runtime.
type adapter interface {
	// start returns the command, given the one that the run asks for. The session carries its input and output.
	start(s *session, asked driver.Command) driver.Command
	// read takes a line of the program's standard output, and tells the session what it means.
	read(s *session, line []byte) error
}

var adapters = map[string]func() adapter{
	"command":     func() adapter { return new(plain) },
	"claude-code": func() adapter { return claudeCode{} },
	"codex":       func() adapter { return newCodex() },
}

var (
	errLingers = errors.New("the runtime did not exit after its last line")
	// errNoSession is how an adapter says that its program cannot resume, and must start again.
	errNoSession = errors.New("the runtime has lost its session")
)

// Run runs a runtime to its end.
func Run(ctx context.Context, talk *dialogue.Talk, asked *brokerv1.Command) (exit *brokerv1.Exit, err error) {
	newAdapter := adapters[asked.GetDialogue().GetRuntime()]
	if newAdapter == nil {
		return nil, fmt.Errorf("this sandbox-broker has no runtime %q; upgrade it", asked.GetDialogue().GetRuntime())
	}
	s := &session{raw: string(asked.GetStdin()), talk: talk, open: map[string]*openCall{}, ended: map[string]int{}}
	if err := json.Unmarshal(asked.GetStdin(), &s.Task); err != nil {
		return nil, fmt.Errorf("reading the runtime's task: %w", err)
	}
	if s.before, err = talk.Save(ctx); err != nil {
		return nil, err
	}
	talk.Meter.Limit(s.MaxTurns)
	if exit, err = s.run(ctx, newAdapter()); errors.Is(err, errNoSession) {
		s.Session = ""
		exit, err = s.run(ctx, newAdapter())
	}
	switch {
	case err != nil:
		return nil, err
	case s.last.Type == "done":
	case talk.Meter.OverBudget():
		return nil, &dialogue.Failure{Code: fault.BudgetExceeded, Message: "a model call of the runtime's did not fit a budget"}
	case talk.Meter.OutOfCalls():
		s.last.StopReason = onMaxTurns
	case s.last.Type == "error":
		return nil, failed("%s", s.last.Message)
	default:
		return exit, s.log.show()
	}
	exit.Result, err = s.result(ctx, cmp.Or(asked.GetDialogue().GetBaseline(), s.before.GetId()), talk.Command.WorkDir())
	return exit, err
}

// run runs one process.
func (s *session) run(ctx context.Context, program adapter) (*brokerv1.Exit, error) {
	s.stdin = dialogue.NewOutbox()
	defer s.stdin.Close()
	s.ctx, s.kill = context.WithCancelCause(ctx)
	defer s.kill(nil)
	command := program.start(s, s.talk.Command)
	command.Stdin, command.Stdout = s.stdin, dialogue.Lines(s.talk.Limit, func(line []byte) error {
		if s.last.Type != "" {
			return nil
		}
		return program.read(s, line)
	})
	exit, err := s.talk.Run(s.ctx, command)
	switch {
	case err != nil && errors.Is(context.Cause(s.ctx), errLingers):
		return &brokerv1.Exit{}, nil
	case err != nil && errors.Is(context.Cause(s.ctx), errSilent):
		return nil, errSilent
	case err == nil:
		// Its last line may lack an end. If it died in the middle of one, its exit says more.
		if _, unread := command.Stdout.Write([]byte("\n")); exit.GetCode() == 0 {
			err = unread
		}
	}
	return exit, err
}

func failed(format string, args ...any) error {
	return &dialogue.Failure{Code: fault.Failed, Message: "the runtime failed: " + fmt.Sprintf("%.4000s", fmt.Sprintf(format, args...))}
}

func breach(format string, args ...any) error {
	return &dialogue.Failure{Code: fault.Failed, Message: "the runtime breaks its protocol: " + fmt.Sprintf(format, args...)}
}
