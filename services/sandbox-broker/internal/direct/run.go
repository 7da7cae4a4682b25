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

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Start runs a command in the background.
func (s *Sandboxes) Start(ctx context.Context, id driver.ID, c *sandboxv1.Command) (*Process, error) {
	return s.launch(ctx, id, c, false)
}

// Exec runs a command at the pace of a sink, which misses nothing that comes before a kill or a
// time-out. It kills the command if ctx ends or the sink fails.
func (s *Sandboxes) Exec(ctx context.Context, id driver.ID, c *sandboxv1.Command, sink Sink) error {
	p, err := s.launch(ctx, id, c, true)
	if err != nil {
		return err
	}
	err = p.Watch(ctx, 0, func(event *sandboxv1.ProcessEvent) error {
		err := sink(event)
		if err == nil {
			p.output.take(event.GetOffset())
		}
		return err
	})
	p.kill(errAbandoned)
	<-p.done
	return err
}

// launch returns once the sandbox is ready for the command, so that whatever keeps it from that, such
// as a quota, fails the call.
func (s *Sandboxes) launch(ctx context.Context, id driver.ID, c *sandboxv1.Command, foreground bool) (*Process, error) {
	record, err := s.held(ctx, id)
	if err != nil {
		return nil, err
	}
	p, script := newProcess(c, foreground)
	if err := script.Check(); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	rest, input := io.Pipe()
	if c.GetOpenStdin() {
		p.input, script.Stdin = input, io.MultiReader(script.Stdin, rest)
	}
	life, kill := context.WithCancelCause(s.life)
	p.kill = kill
	if err := s.tableOf(id).add(p); err != nil {
		kill(nil)
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { kill(errAbandoned) })()

	// Only the first value is read: nil once the sandbox is ready, or else why it never was.
	ready := make(chan error, 2)
	go func() {
		defer close(p.done)
		defer kill(nil)
		defer rest.Close()
		err := s.runner.Use(life, id, record.Value.GetSpec(), func(session *command.Session) error {
			if !foreground {
				if err := tryDir(life, session, script.Dir); err != nil {
					return err
				}
			}
			ready <- nil
			return p.run(life, session, script)
		})
		if err != nil {
			p.exit.Code, p.exit.Error = -1, s.explain(life, id, err)
		}
		p.endTime = time.Now()
		ready <- err
	}()
	if err := <-ready; err != nil {
		return nil, s.refusal(ctx, id, err)
	}
	return p, nil
}

func newProcess(c *sandboxv1.Command, foreground bool) (*Process, driver.Command) {
	p := &Process{
		id: strings.ToLower(rand.Text()[:12]), script: fmt.Sprintf("%.200s", c.GetScript()), startTime: time.Now(),
		output: newOutput(foreground), done: make(chan struct{}), exit: &sandboxv1.ProcessExit{},
	}
	return p, command.InShell(driver.Command{
		Interpreter: c.GetInterpreter(), Script: c.GetScript(), Env: c.GetEnv(), Dir: c.GetCwd(), Timeout: c.GetTimeout().AsDuration(),
		Stdin: bytes.NewReader(c.GetStdin()), Stdout: stream{p.output, false}, Stderr: stream{p.output, true},
	})
}

// tryDir finds a folder that a command cannot start in, for a caller who does not stay for the exit.
func tryDir(ctx context.Context, session *command.Session, dir string) error {
	if dir == "" {
		return nil
	}
	_, err := session.Look(ctx, driver.Command{Interpreter: []string{"/bin/sh"}, Script: ":", Dir: dir, Stdout: io.Discard, Stderr: io.Discard})
	return err
}

// run keeps a caller who has stopped reading from holding up a kill or a time-out, at which a driver
// waits for its writers.
func (p *Process) run(ctx context.Context, session *command.Session, script driver.Command) error {
	defer context.AfterFunc(ctx, func() { p.output.stopWaiting(context.Cause(ctx)) })()
	if script.Timeout > 0 {
		defer time.AfterFunc(script.Timeout, func() { p.output.stopWaiting(driver.ErrTimeout) }).Stop()
	}
	ended, err := session.Run(ctx, script)
	p.exit.Code, p.exit.Attachments, p.exit.Refusals = ended.GetCode(), ended.GetAttachments(), session.Refusals()
	return err
}

func (s *Sandboxes) explain(ctx context.Context, id driver.ID, err error) *corev1.Error {
	if killed, ok := errors.AsType[killedError](context.Cause(ctx)); ok {
		return fault.Workflow(fault.Cancelled, "%v", killed)
	} else if errors.As(err, new(command.QuotaError)) {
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
