package client

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"google.golang.org/grpc"

	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
)

// Sandbox is a run's sandbox. Its methods work for a tool that has `sandbox: true`, until the call
// ends. They wait for a server that is away, and fail with Unavailable if it goes away meanwhile.
//
// A path is absolute, or starts from /workspace. What is put in /mnt/output comes with the call's
// result, as by [ToolCall.Attach].
type Sandbox struct {
	held *heldCall
}

// Sandbox returns the sandbox of the call's run, which starts when it is first used.
func (c ToolCall) Sandbox() Sandbox {
	return Sandbox{c.held}
}

// Run runs a command, and kills it if ctx ends first. An exit code other than 0 is no error.
func (s Sandbox) Run(ctx context.Context, command Command) (Exit, error) {
	if command.Timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, command.Timeout)
		defer cancel()
	}
	var stdout, stderr bytes.Buffer
	run := &workerv1.SandboxCommand{Script: command.Script, Interpreter: command.Interpreter, Env: command.Env, Cwd: command.Dir}
	exit, err := s.use(ctx, &workerv1.UseSandboxRequest{Task: &workerv1.UseSandboxRequest_Run{Run: run}},
		command.Stdin, cmp.Or[io.Writer](command.Stdout, &stdout), cmp.Or[io.Writer](command.Stderr, &stderr))
	exit.Stdout, exit.Stderr = stdout.Bytes(), stderr.Bytes()
	return exit, err
}

// ReadFile streams a file's content to w.
func (s Sandbox) ReadFile(ctx context.Context, path string, w io.Writer) error {
	_, err := s.use(ctx, &workerv1.UseSandboxRequest{Task: &workerv1.UseSandboxRequest_Read{Read: path}}, nil, w, io.Discard)
	return err
}

// WriteFile makes or replaces a file, and the folders above it. The file gets all of the content,
// or stays as it was.
func (s Sandbox) WriteFile(ctx context.Context, path string, content io.Reader) error {
	_, err := s.use(ctx, &workerv1.UseSandboxRequest{Task: &workerv1.UseSandboxRequest_Write{Write: path}}, content, io.Discard, io.Discard)
	return err
}

func (s Sandbox) use(ctx context.Context, first *workerv1.UseSandboxRequest, input io.Reader, stdout, stderr io.Writer) (Exit, error) {
	if s.held == nil {
		return Exit{}, errNoWorker
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stream, err := s.held.worker.queues.UseSandbox(ctx, grpc.WaitForReady(true))
	if err != nil {
		return Exit{}, err
	}
	first.Call = s.held.reference()
	go func() {
		// Closing the stream would pass the part sent so far for the whole; cancelling does not.
		if err := sendInput(stream, first, input); err != nil {
			stop(err)
		}
	}()
	for {
		response, err := stream.Recv()
		switch message := response.GetMessage().(type) {
		case *workerv1.UseSandboxResponse_Stdout:
			_, err = stdout.Write(message.Stdout)
		case *workerv1.UseSandboxResponse_Stderr:
			_, err = stderr.Write(message.Stderr)
		case *workerv1.UseSandboxResponse_Exit:
			return Exit{Code: int(message.Exit.GetCode()), Attachments: s.held.attach(message.Exit.GetAttachments()...)}, nil
		}
		if err != nil {
			return Exit{}, cmp.Or(context.Cause(ctx), err)
		}
	}
}

func sendInput(stream workerv1.WorkerService_UseSandboxClient, first *workerv1.UseSandboxRequest, input io.Reader) error {
	err := stream.Send(first)
	if err == nil && input != nil {
		_, err = io.Copy(chunked(func(chunk []byte) error { return stream.Send(&workerv1.UseSandboxRequest{Input: chunk}) }), input)
	}
	if err == nil {
		return stream.CloseSend()
	}
	// Send answers io.EOF when the server has ended the stream, and Recv then says why.
	if err == io.EOF { //nolint:errorlint // An input's own error may wrap io.EOF.
		return nil
	}
	return err
}
