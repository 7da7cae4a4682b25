package client

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
)

// ProcessError is a command that did not start, or that was ended by its time-out, a limit or a kill.
type ProcessError struct {
	Cause *corev1.Error
}

func (e *ProcessError) Error() string { return e.Cause.GetMessage() }

// Run runs a command, and kills it if ctx ends first. An exit code other than 0 is no error. With a
// [*ProcessError], the exit has the output up to then.
func (s DirectSandbox) Run(ctx context.Context, command Command) (Exit, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stream, err := s.client.processes.ExecProcess(ctx, &sandboxv1.ExecProcessRequest{Id: s.ID, Command: command.message()})
	if err != nil {
		return Exit{}, err
	}
	first, err := stream.Recv()
	if err != nil {
		return Exit{}, err
	}
	if command.Stdin != nil {
		go func() {
			// A command need not read its input, so only the reader's own failure counts.
			err := s.Feed(ctx, first.GetEvent().GetStarted().GetId(), command.Stdin)
			if _, refusal := status.FromError(err); !refusal {
				stop(err)
			}
		}()
	}
	exit, err := follow(stream.Recv, command.Stdout, command.Stderr, nil)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return exit, err
}

// Start runs a command in the background, and returns its process's id once it has been given all
// of any Stdin. Its output is for [DirectSandbox.Attach].
func (s DirectSandbox) Start(ctx context.Context, command Command) (process string, err error) {
	if process, err = s.start(ctx, command.message()); err == nil && command.Stdin != nil {
		err = s.Feed(ctx, process, command.Stdin)
	}
	return process, err
}

// StartOpen is Start for a command whose input comes from [DirectSandbox.Feed]. Stdin is not read.
func (s DirectSandbox) StartOpen(ctx context.Context, command Command) (process string, err error) {
	message := command.message()
	message.OpenStdin = true
	return s.start(ctx, message)
}

func (s DirectSandbox) start(ctx context.Context, command *sandboxv1.Command) (string, error) {
	reply, err := s.client.processes.StartProcess(ctx, &sandboxv1.StartProcessRequest{Id: s.ID, Command: command})
	return reply.GetProcess().GetId(), err
}

// Attach follows a process to its end, as Run does. The process goes on if ctx ends. The server keeps
// only the latest MiB of output, and skipped, unless it is nil, is told of each gap where it comes.
func (s DirectSandbox) Attach(ctx context.Context, process string, stdout, stderr io.Writer, skipped func(bytes int64)) (Exit, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := s.client.processes.WatchProcess(ctx, &sandboxv1.WatchProcessRequest{Id: s.ID, ProcessId: process})
	if err != nil {
		return Exit{}, err
	}
	return follow(stream.Recv, stdout, stderr, skipped)
}

// Processes returns those that are running and the latest that have ended, oldest first.
func (s DirectSandbox) Processes(ctx context.Context) ([]*sandboxv1.Process, error) {
	reply, err := s.client.processes.ListProcesses(ctx, &sandboxv1.ListProcessesRequest{Id: s.ID})
	return reply.GetProcesses(), err
}

// KillProcess returns once a process and its descendants are gone. It reports false for one that had
// ended, and then what that left in the background goes on.
func (s DirectSandbox) KillProcess(ctx context.Context, process string) (killed bool, err error) {
	reply, err := s.client.processes.KillProcess(ctx, &sandboxv1.KillProcessRequest{Id: s.ID, ProcessId: process})
	return reply.GetKilled(), err
}

func (c Command) message() *sandboxv1.Command {
	message := &sandboxv1.Command{Script: c.Script, Interpreter: c.Interpreter, Env: c.Env, Cwd: c.Dir, OpenStdin: c.Stdin != nil}
	if c.Timeout != 0 {
		message.Timeout = durationpb.New(c.Timeout)
	}
	return message
}

// Feed gives all of an input to a process from [DirectSandbox.StartOpen], at its pace, and closes it.
func (s DirectSandbox) Feed(ctx context.Context, process string, input io.Reader) error {
	send := func(data []byte) error {
		_, err := s.client.processes.SendProcessInput(ctx, &sandboxv1.SendProcessInputRequest{Id: s.ID, ProcessId: process, Data: data, Close: data == nil})
		return err
	}
	if _, err := io.Copy(chunked(send), input); err != nil {
		return err
	}
	return send(nil)
}

func follow[M interface {
	GetEvent() *sandboxv1.ProcessEvent
}](receive func() (M, error), stdout, stderr io.Writer, skipped func(int64)) (Exit, error) {
	var keptOut, keptErr bytes.Buffer
	stdout, stderr = cmp.Or[io.Writer](stdout, &keptOut), cmp.Or[io.Writer](stderr, &keptErr)
	for {
		message, err := receive()
		switch event := message.GetEvent().GetKind().(type) {
		case *sandboxv1.ProcessEvent_Stdout:
			_, err = stdout.Write(event.Stdout)
		case *sandboxv1.ProcessEvent_Stderr:
			_, err = stderr.Write(event.Stderr)
		case *sandboxv1.ProcessEvent_Skipped:
			if skipped != nil {
				skipped(event.Skipped)
			}
		case *sandboxv1.ProcessEvent_Exit:
			if cause := event.Exit.GetError(); cause != nil {
				err = &ProcessError{cause}
			}
			return Exit{
				Code: int(event.Exit.GetCode()), Stdout: keptOut.Bytes(), Stderr: keptErr.Bytes(),
				Attachments: attachmentsOf(event.Exit.GetAttachments()...), Refusals: event.Exit.GetRefusals(),
			}, err
		}
		if err != nil {
			return Exit{}, err
		}
	}
}
