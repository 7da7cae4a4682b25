package direct

import (
	"context"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
)

// killedError is why a process was ended from outside.
type killedError string

func (e killedError) Error() string { return string(e) }

const (
	errKilled        = killedError("the process was killed")
	errSandboxKilled = killedError("the sandbox was killed, or has reached the end of its lifetime")
	errAbandoned     = killedError("the process was killed because its caller left, or could take no more output")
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

// Kill returns once the process and its descendants are gone, and reports whether it was running.
func (p *Process) Kill(ctx context.Context) (killed bool, _ error) {
	killed = p.running()
	p.kill(errKilled)
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case <-p.done:
		return killed, nil
	}
}
