package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/shell"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
)

// exitTime is how long a server has to exit once its input is closed.
const exitTime = time.Second

// exitError is the end of a server's process.
type exitError int

func (e exitError) Error() string {
	if e == 126 || e == 127 {
		return fmt.Sprintf("it exited with status %d, as it does when its command is no program in the sandbox; install it in an earlier step", int(e))
	}
	return fmt.Sprintf("it exited with status %d", int(e))
}

// sandboxError is a failure of the sandbox that a server runs in.
type sandboxError struct{ error }

func (e sandboxError) Unwrap() error { return e.error }

func (a *attempt) overStdio(ctx context.Context) (outcome result, err error) {
	server := a.call.GetMcp().GetServer()
	a.scrubber, a.dial = secret.Set{}.Scrubber(), a.start
	a.key = keyOf(a.run, server.GetName(), server.GetCommand(), server.GetEnv())
	var failure error
	a.trace, err = a.Runner.Change(ctx, a.run, a.call.GetSandbox(), func(*command.Session) error {
		outcome, failure = a.perform(ctx)
		return nil
	})
	if err != nil {
		return outcome, sandboxError{err}
	}
	return outcome, failure
}

// start runs the server in the sandbox, which it keeps running.
func (a *attempt) start(ctx context.Context, s *session) (*wire, error) {
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	w := newWire(a.Limit)
	// Connecting to pipes cannot fail. The wire has the limit, and names it.
	w.Connection, _ = (&sdk.IOTransport{Reader: output, Writer: input, MaxLineLength: -1}).Connect(ctx)
	printed := &stream{wire: w, pipe: stdout}
	w.ordered, w.blame = true, printed.blame

	process := a.command()
	process.Stdin, process.Stdout, process.Stderr = stdin, printed, &s.stderr
	running, kill := context.WithCancel(context.WithoutCancel(ctx))
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		var code int
		err := a.Runner.Use(running, a.run, a.call.GetSandbox(), func(sandbox *command.Session) (err error) {
			code, err = sandbox.Serve(running, process)
			return err
		})
		if err == nil {
			err = cutOffError{exitError(code)}
		} else if !errors.As(err, new(serverError)) {
			err = sandboxError{err}
		}
		stdout.CloseWithError(err)
	}()
	w.stop = func() {
		defer kill()
		defer time.AfterFunc(exitTime, kill).Stop()
		<-exited
	}
	return w, nil
}

// command has a shell replace itself with the server, because a driver runs only scripts.
func (a *attempt) command() driver.Command {
	server := a.call.GetMcp().GetServer()
	return driver.Command{Interpreter: []string{"sh"}, Script: "exec " + shell.Line(server.GetCommand()...), Env: server.GetEnv()}
}

// stream is a server's standard output.
type stream struct {
	wire *wire
	pipe io.Writer
	last tail
}

// Write goes on after the session has closed its end, so that the server can exit in its own way.
func (s *stream) Write(data []byte) (int, error) {
	if err := s.wire.count(len(data)); err != nil {
		return 0, err
	}
	_, _ = s.last.Write(data)
	_, _ = s.pipe.Write(data)
	return len(data), nil
}

func (s *stream) blame(err error) error {
	if errors.As(err, new(cutOffError)) || errors.As(err, new(serverError)) || errors.As(err, new(sandboxError)) {
		return err
	}
	return serverError{fault.ToolFailed, fmt.Errorf(
		"its standard output is not MCP, and a server must print all else to standard error (%.200w). It ends with %q", err, s.last.String())}
}
