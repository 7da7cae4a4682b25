package filetool

import (
	"bytes"
	"context"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/permit"
)

// Visits is the VisitService.
type Visits struct {
	brokerv1.UnimplementedVisitServiceServer

	Runner  *command.Runner
	Permits *permit.Checker
}

// Visit implements the VisitService.
func (v *Visits) Visit(stream brokerv1.VisitService_VisitServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	ticket := first.GetTicket()
	ctx, id := stream.Context(), command.IDOf(ticket.GetTenant(), ticket.GetRunId(), first.GetSandbox().GetName())
	if !topology.ValidName(id.Tenant) || !topology.ValidName(ticket.GetRunId()) || first.GetRequest().GetTask() == nil {
		return status.Error(codes.InvalidArgument, "the first message must name the call and a task")
	}
	if err := v.Permits.Check(ticket, permit.InSandbox(ticket, first.GetSandbox())); err != nil {
		return err
	}
	worker := &visitor{stream: stream, unread: first.GetRequest().GetInput()}
	exit := &workerv1.SandboxExit{}
	err = v.Runner.Visit(ctx, id, first.GetSandbox(), func(session *command.Session) error {
		return worker.perform(ctx, session, first.GetRequest(), exit)
	})
	if err == nil {
		return worker.send(&workerv1.UseSandboxResponse{Message: &workerv1.UseSandboxResponse_Exit{Exit: exit}})
	}
	return v.Runner.Status(ctx, id, err)
}

// visitor is a worker's stream. It reads as the worker's input.
type visitor struct {
	stream  brokerv1.VisitService_VisitServer
	unread  []byte
	sending sync.Mutex
}

func (v *visitor) perform(ctx context.Context, session *command.Session, request *workerv1.UseSandboxRequest, exit *workerv1.SandboxExit) error {
	stdout := writerFunc(func(data []byte) error {
		return v.send(&workerv1.UseSandboxResponse{Message: &workerv1.UseSandboxResponse_Stdout{Stdout: data}})
	})
	stderr := writerFunc(func(data []byte) error {
		return v.send(&workerv1.UseSandboxResponse{Message: &workerv1.UseSandboxResponse_Stderr{Stderr: data}})
	})
	if run := request.GetRun(); run != nil {
		c := driver.Command{Interpreter: run.GetInterpreter(), Script: run.GetScript(), Env: run.GetEnv(), Dir: run.GetCwd(), Stdout: stdout, Stderr: stderr}
		ended, err := runOn(ctx, session, command.InShell(c), v)
		exit.Code, exit.Attachments = ended.GetCode(), ended.GetAttachments()
		return err
	}
	if request.GetRead() != "" {
		return Read(ctx, session, request.GetRead(), stdout)
	}
	var err error
	exit.Attachments, err = Write(ctx, session, request.GetWrite(), v)
	return err
}

func (v *visitor) Read(buffer []byte) (int, error) {
	for len(v.unread) == 0 {
		next, err := v.stream.Recv()
		if err != nil {
			return 0, err
		}
		v.unread = next.GetRequest().GetInput()
	}
	n := copy(buffer, v.unread)
	v.unread = v.unread[n:]
	return n, nil
}

func (v *visitor) send(response *workerv1.UseSandboxResponse) error {
	v.sending.Lock()
	defer v.sending.Unlock()
	return v.stream.Send(&brokerv1.VisitResponse{Response: response})
}

// writerFunc is given bytes that it may keep.
type writerFunc func([]byte) error

func (w writerFunc) Write(data []byte) (int, error) {
	return len(data), w(bytes.Clone(data))
}
