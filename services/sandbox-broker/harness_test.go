package sandboxbroker

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/natsd"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/topology"
)

const runID = "run1"

// hostDrivers are those that need no setting up.
var hostDrivers = []string{config.NativeDriver, config.LocalDriver}

// broker is the service on a real port, with one run.
type broker struct {
	*meshtest.Mesh
	t    *testing.T
	node *node.Node
	// conn gives every scope to a ticket that has no capability.
	conn grpc.ClientConnInterface
	stop func()
	// sandbox goes into every request.
	sandbox *brokerv1.Sandbox
	logged  logLines
	// gateway is the port at which the broker looks for the model-gateway.
	gateway net.Listener
}

func newBroker(t *testing.T, configure ...func(*node.Node)) *broker {
	mesh := meshtest.New(t)
	b := &broker{Mesh: mesh, t: t, node: mesh.Node(), sandbox: &brokerv1.Sandbox{}, logged: make(logLines, 100), gateway: meshtest.Listen(t)}
	b.node.Log = slog.New(slog.NewTextHandler(io.MultiWriter(t.Output(), b.logged), nil))
	for _, change := range configure {
		change(b.node)
	}
	b.start()
	return b
}

func (b *broker) start() {
	b.node.Listener = meshtest.Listen(b.t)
	conn := b.Signing(meshtest.Dial(b.t, b.node.Listener))
	b.conn = conn
	b.stop = meshtest.Go(b.t, func(ctx context.Context) error {
		return Run(ctx, Config{Node: b.node, ModelGateway: b.gateway.Addr().String()})
	})
	// A ticket from before the start would be refused.
	_, err := filev1.NewFileServiceClient(b.conn).GetFile(meshtest.AsOperator(b.t.Context()), &filev1.GetFileRequest{Id: "none"})
	require.ErrorContains(b.t, err, "no such file")
	// Only the broker can delete what overlayfs leaves, when the test is not root.
	b.t.Cleanup(func() {
		if b.conn == conn {
			b.closeSandbox()
		}
	})
}

func (b *broker) request(script string) *brokerv1.RunCommandRequest {
	return &brokerv1.RunCommandRequest{
		Ticket: &effectv1.Ticket{
			Tenant: auth.DefaultTenant, RunId: runID, Step: "step",
			Call: &eventv1.Call{Id: rand.Text(), Attempt: 1}, IssueTime: timestamppb.Now(),
		},
		Sandbox: b.sandbox,
		Command: &brokerv1.Command{Interpreter: []string{"sh", "-e"}, Script: script},
	}
}

func (b *broker) send(request *brokerv1.RunCommandRequest) (*brokerv1.RunCommandResponse, error) {
	return brokerv1.NewCommandServiceClient(b.conn).RunCommand(b.AsService(b.t.Context()), request)
}

func (b *broker) exit(request *brokerv1.RunCommandRequest) *brokerv1.Exit {
	b.t.Helper()
	reply, err := b.send(request)
	require.NoError(b.t, err)
	require.NotNil(b.t, reply.GetExit(), "%v", reply)
	return reply.GetExit()
}

func (b *broker) sh(script string) string {
	b.t.Helper()
	exit := b.exit(b.request(script))
	require.Zero(b.t, exit.GetCode(), "%s", exit.GetStderr())
	return string(exit.GetStdout())
}

// fails checks that a request gives a failure of a kind and a code, written "kind code".
func (b *broker) fails(request *brokerv1.RunCommandRequest, kindAndCode, message string) {
	b.t.Helper()
	reply, err := b.send(request)
	require.NoError(b.t, err)
	failure := reply.GetFailure().GetError()
	require.Equal(b.t, kindAndCode, failure.GetKind()+" "+failure.GetCode(), "%.500v", reply)
	require.Contains(b.t, failure.GetMessage(), message)
}

// begin returns a command's first live output, and later the error of its call.
func (b *broker) begin(request *brokerv1.RunCommandRequest) (string, <-chan error) {
	b.t.Helper()
	deltas := make(chan *nats.Msg, 16)
	subscription, err := b.JetStream.Conn().ChanSubscribe(topology.DeltaSubject(auth.DefaultTenant, runID), deltas)
	require.NoError(b.t, err)
	defer func() { _ = subscription.Unsubscribe() }()
	ended := make(chan error, 1)
	go func() {
		_, err := b.send(request)
		ended <- err
	}()
	var live effectv1.LiveDelta
	select {
	case message := <-deltas:
		require.NoError(b.t, proto.Unmarshal(message.Data, &live))
	case err := <-ended:
		require.Failf(b.t, "the command ended with no live output", "%v", err)
	}
	return string(live.GetEvent().GetDeltaStdout().GetData()), ended
}

// outage is a NATS server that a test stops and starts again.
type outage struct {
	t      *testing.T
	server *natsd.Server
	// address and dir are the same after a restart.
	address, dir string
}

func (o *outage) connect(n *node.Node) {
	o.address, o.dir = "127.0.0.1:0", o.t.TempDir()
	o.restart(n)
	o.t.Cleanup(func() { o.server.Close() })
	var err error
	n.JetStream, err = topology.Connect(o.t.Context(), o.server.URL(), n.Config, n.Log, o.server.Credentials())
	require.NoError(o.t, err)
	o.t.Cleanup(n.JetStream.Conn().Close)
}

func (o *outage) restart(n *node.Node) {
	server, err := natsd.Start(o.address, o.dir, n.Keys, nil, n.Log)
	require.NoError(o.t, err)
	o.server, o.address = server, strings.TrimPrefix(server.URL(), "nats://")
}

// logLines keeps as many lines of a log as it has room for.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

// held sends a request, and returns once the log says why it is held. The function waits for its end.
func (b *broker) held(request *brokerv1.RunCommandRequest, why string) func() (*brokerv1.RunCommandResponse, error) {
	b.t.Helper()
	var reply *brokerv1.RunCommandResponse
	ended := make(chan error, 1)
	go func() {
		var err error
		reply, err = b.send(request)
		ended <- err
	}()
	for line := ""; !strings.Contains(line, why); {
		select {
		case line = <-b.logged:
		case err := <-ended:
			require.Failf(b.t, "the command was not held", "%v %v", reply, err)
		}
	}
	return func() (*brokerv1.RunCommandResponse, error) {
		err := <-ended
		return reply, err
	}
}

func (b *broker) release(request interface{ GetTicket() *effectv1.Ticket }) {
	_, err := effectv1.NewEffectServiceClient(b.conn).Release(b.AsService(b.t.Context()), &effectv1.ReleaseRequest{Ticket: request.GetTicket()})
	require.NoError(b.t, err)
}

func (b *broker) closeSandbox() {
	request := &brokerv1.CloseSandboxRequest{Tenant: auth.DefaultTenant, RunId: runID, Name: b.sandbox.GetName(), Provider: b.sandbox.GetProvider(), Ended: true}
	_, err := brokerv1.NewCommandServiceClient(b.conn).CloseSandbox(b.AsService(context.Background()), request)
	require.NoError(b.t, err)
}

func (b *broker) upload(name, mimeType string, content []byte) (*corev1.File, error) {
	stream, err := filev1.NewFileServiceClient(b.conn).UploadFile(meshtest.AsOperator(b.t.Context()))
	require.NoError(b.t, err)
	// A refusal shows in CloseAndRecv.
	_ = stream.Send(&filev1.UploadFileRequest{Name: name, MimeType: mimeType})
	for piece := range slices.Chunk(content, 100_000) {
		_ = stream.Send(&filev1.UploadFileRequest{Data: piece})
	}
	reply, err := stream.CloseAndRecv()
	return reply.GetFile(), err
}

func (b *broker) download(id string) (file *corev1.File, content []byte, err error) {
	stream, err := filev1.NewFileServiceClient(b.conn).DownloadFile(meshtest.AsOperator(b.t.Context()), &filev1.DownloadFileRequest{Id: id})
	require.NoError(b.t, err)
	var pieces bytes.Buffer
	for {
		next, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return file, pieces.Bytes(), nil
		} else if err != nil {
			return nil, nil, err
		}
		if file == nil {
			file = next.GetFile()
		}
		pieces.Write(next.GetData())
	}
}

// storedMessages counts all that the file store holds.
func (b *broker) storedMessages() uint64 {
	stream, err := b.JetStream.Stream(b.t.Context(), "OBJ_"+topology.FilesBucket)
	require.NoError(b.t, err)
	return stream.CachedInfo().State.Msgs
}
