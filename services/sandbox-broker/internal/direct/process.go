package direct

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// killedError is why a process was ended from outside.
type killedError string

func (e killedError) Error() string { return string(e) }

const (
	errKilled        = killedError("the process was killed")
	errSandboxKilled = killedError("the sandbox was killed, or has reached the end of its lifetime")
	errAbandoned     = killedError("the process was killed because its caller left")
)

// Process is a command that has started.
type Process struct {
	id, script string
	startTime  time.Time
	kill       context.CancelCauseFunc
	// input is nil unless standard input was to stay open.
	input  *io.PipeWriter
	output *output

	// done is closed once exit and endTime are set.
	done    chan struct{}
	exit    *sandboxv1.ProcessExit
	endTime time.Time
}

// Sink takes the events of a process, one at a time.
type Sink func(*sandboxv1.ProcessEvent) error

// Start runs a command in the background.
func (s *Sandboxes) Start(ctx context.Context, id driver.ID, c *sandboxv1.Command) (*Process, error) {
	p, run, err := s.prepare(ctx, id, c, nil)
	if err == nil {
		go run()
	}
	return p, err
}

// Exec runs a command at the pace of a sink, which misses nothing. It kills the command if ctx ends
// or the sink fails.
func (s *Sandboxes) Exec(ctx context.Context, id driver.ID, c *sandboxv1.Command, sink Sink) error {
	p, run, err := s.prepare(ctx, id, c, sink)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { p.kill(errAbandoned) })()
	if sink(p.started(0)) != nil {
		p.kill(errAbandoned)
	}
	run()
	return sink(p.ended())
}

func (s *Sandboxes) prepare(ctx context.Context, id driver.ID, c *sandboxv1.Command, sink Sink) (_ *Process, run func(), _ error) {
	record, err := s.Get(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	p := &Process{
		id: strings.ToLower(rand.Text()[:12]), script: fmt.Sprintf("%.200s", c.GetScript()), startTime: time.Now(),
		output: newOutput(sink), done: make(chan struct{}),
	}
	script := command.InShell(driver.Command{
		Interpreter: c.GetInterpreter(), Script: c.GetScript(), Env: c.GetEnv(), Dir: c.GetCwd(), Timeout: c.GetTimeout().AsDuration(),
		Stdin: bytes.NewReader(c.GetStdin()), Stdout: stream{p.output, false}, Stderr: stream{p.output, true},
	})
	if err := script.Check(); err != nil {
		return nil, nil, status.Error(codes.InvalidArgument, err.Error())
	}
	rest, input := io.Pipe()
	if c.GetOpenStdin() {
		p.input, script.Stdin = input, io.MultiReader(script.Stdin, rest)
	}
	life, kill := context.WithCancelCause(s.life)
	p.kill = kill
	if err := s.tableOf(id).add(p); err != nil {
		kill(nil)
		return nil, nil, err
	}
	return p, func() {
		defer close(p.done)
		defer kill(nil)
		defer rest.Close()
		p.exit = s.run(life, record, script)
		p.endTime = time.Now()
	}, nil
}

func (s *Sandboxes) run(ctx context.Context, record *Record, script driver.Command) *sandboxv1.ProcessExit {
	id, exit := idOf(record.Value), &sandboxv1.ProcessExit{}
	err := s.runner.Use(ctx, id, record.Value.GetSpec(), func(session *command.Session) error {
		ended, err := session.Run(ctx, script)
		exit.Code, exit.Attachments, exit.Refusals = ended.GetCode(), ended.GetAttachments(), session.Refusals()
		return err
	})
	if err != nil {
		exit.Code, exit.Error = -1, s.explain(ctx, id, err)
	}
	return exit
}

func (s *Sandboxes) explain(ctx context.Context, id driver.ID, err error) *corev1.Error {
	if killed, ok := errors.AsType[killedError](context.Cause(ctx)); ok {
		return fault.Workflow(fault.Cancelled, "%v", killed)
	} else if errors.As(err, new(sinkError)) || errors.As(err, new(command.QuotaError)) {
		return fault.Workflow(fault.Failed, "%v", err)
	}
	failure, err := s.runner.Failure(ctx, id, err)
	if s.life.Err() != nil {
		err = errors.New("the server is shutting down")
	}
	if err != nil {
		return fault.Engine(fault.SandboxBroker, fault.Interrupted, "%v", err)
	}
	return failure.GetError()
}

func (p *Process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Describe returns the process as it is now.
func (p *Process) Describe() *sandboxv1.Process {
	info := &sandboxv1.Process{Id: p.id, Script: p.script, StartTime: timestamppb.New(p.startTime)}
	if !p.running() {
		info.Exit = p.exit
	}
	return info
}

func (p *Process) started(offset int64) *sandboxv1.ProcessEvent {
	return &sandboxv1.ProcessEvent{Kind: &sandboxv1.ProcessEvent_Started{Started: p.Describe()}, Offset: offset}
}

func (p *Process) ended() *sandboxv1.ProcessEvent {
	return &sandboxv1.ProcessEvent{Kind: &sandboxv1.ProcessEvent_Exit{Exit: p.exit}, Offset: p.output.length()}
}

// Watch gives a sink the output from an offset on, and the exit. It holds the process up in no way.
func (p *Process) Watch(ctx context.Context, offset int64, sink Sink) error {
	if length := p.output.length(); offset > length {
		return status.Errorf(codes.OutOfRange, "the offset %d is past the %d bytes that the process has written", offset, length)
	}
	if err := sink(p.started(offset)); err != nil {
		return err
	}
	for {
		last := !p.running()
		events, more := p.output.from(offset)
		for _, event := range events {
			if err := sink(event); err != nil {
				return err
			}
			offset = event.GetOffset()
		}
		if last {
			return sink(p.ended())
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-more:
		case <-p.done:
		}
	}
}

// Send writes to standard input, and returns once the sandbox has taken all of it.
func (p *Process) Send(ctx context.Context, data []byte, last bool) error {
	if p.input == nil {
		return status.Error(codes.FailedPrecondition, "the process takes no more input; start it with open_stdin")
	}
	sent := make(chan error, 1)
	go func() {
		var err error
		if len(data) > 0 {
			_, err = p.input.Write(data)
		}
		if last {
			_ = p.input.Close()
		}
		sent <- err
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-sent:
		if err != nil {
			return status.Error(codes.FailedPrecondition, "the process has ended, or its input was closed")
		}
		return nil
	}
}

// Kill returns once the process and its descendants are gone.
func (p *Process) Kill(ctx context.Context) error {
	p.kill(errKilled)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-p.done:
		return nil
	}
}
