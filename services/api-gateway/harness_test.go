package apigateway

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	conversationv1 "github.com/runmesh/runmesh/gen/go/runmesh/conversation/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	privatev1 "github.com/runmesh/runmesh/gen/go/runmesh/private/trigger/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	triggerv1 "github.com/runmesh/runmesh/gen/go/runmesh/trigger/v1"
	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/node"
)

// patience only turns a hang into a failure.
const patience = time.Minute

// services is what stands behind the gateway, which may import no other service. It is served
// like any of them, so it checks tokens and validates requests.
type services struct {
	runv1.UnimplementedRunServiceServer
	agentv1.UnimplementedAgentServiceServer
	historyv1.UnimplementedHistoryServiceServer
	conversationv1.UnimplementedConversationServiceServer
	filev1.UnimplementedFileServiceServer
	eventv1.UnimplementedEventServiceServer
	gatewayv1.UnimplementedCompatServiceServer
	privatev1.UnimplementedWebhookServiceServer
	workerv1.UnimplementedWorkerServiceServer

	startRun func(*runv1.StartRunRequest) (*runv1.Run, error)
	listRuns func(*runv1.ListRunsRequest)
	waitRun  func(context.Context) error
	upload   func(filev1.FileService_UploadFileServer) error
	download func(filev1.FileService_DownloadFileServer) error
	watch    func(*eventv1.WatchRunRequest, eventv1.EventService_WatchRunServer) error
	deliver  func(*privatev1.DeliverWebhookRequest)
}

func (s *services) StartRun(_ context.Context, request *runv1.StartRunRequest) (*runv1.StartRunResponse, error) {
	run, err := s.startRun(request)
	return &runv1.StartRunResponse{Run: run}, err
}

func (*services) GetRun(ctx context.Context, request *runv1.GetRunRequest) (*runv1.GetRunResponse, error) {
	return &runv1.GetRunResponse{Run: &runv1.Run{Id: request.GetId(), Workflow: metadata.ValueFromIncomingContext(ctx, "authorization")[0]}}, nil
}

func (s *services) ListRuns(_ context.Context, request *runv1.ListRunsRequest) (*runv1.ListRunsResponse, error) {
	s.listRuns(request)
	return &runv1.ListRunsResponse{}, nil
}

func (s *services) WaitRun(ctx context.Context, _ *runv1.WaitRunRequest) (*runv1.WaitRunResponse, error) {
	return nil, s.waitRun(ctx)
}

func (s *services) UploadFile(stream filev1.FileService_UploadFileServer) error {
	return s.upload(stream)
}

func (s *services) DownloadFile(_ *filev1.DownloadFileRequest, stream filev1.FileService_DownloadFileServer) error {
	return s.download(stream)
}

func (s *services) WatchRun(request *eventv1.WatchRunRequest, stream eventv1.EventService_WatchRunServer) error {
	return s.watch(request, stream)
}

func (s *services) DeliverWebhook(_ context.Context, request *privatev1.DeliverWebhookRequest) (*privatev1.DeliverWebhookResponse, error) {
	if s.deliver != nil {
		s.deliver(request)
	}
	return &privatev1.DeliverWebhookResponse{Delivery: &triggerv1.Delivery{Outcome: triggerv1.DeliveryOutcome_DELIVERY_OUTCOME_STARTED, RunId: "r"}}, nil
}

// Exchange answers with who asked for what.
func (*services) Exchange(request *gatewayv1.ExchangeRequest, stream gatewayv1.CompatService_ExchangeServer) error {
	caller := request.GetCaller()
	return stream.Send(&gatewayv1.ExchangeResponse{
		Status: http.StatusOK, Body: []byte(caller.GetToken() + " of " + caller.GetTenant() + " asks " + request.GetPath()),
	})
}

// Work answers each result with its release.
func (*services) Work(stream workerv1.WorkerService_WorkServer) error {
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		release := &workerv1.Release{Id: request.GetResult().GetId()}
		if err := stream.Send(&workerv1.WorkResponse{Message: &workerv1.WorkResponse_Release{Release: release}}); err != nil {
			return err
		}
	}
}

// door is a port that outlives the servers behind it, and hangs up on callers while there is none.
type door struct {
	net.Listener
	conns chan net.Conn
}

func newDoor(t *testing.T) *door {
	d := &door{meshtest.Listen(t), make(chan net.Conn)}
	go func() {
		for {
			conn, err := d.Accept()
			if err != nil {
				return
			}
			select {
			case d.conns <- conn:
			default:
				_ = conn.Close()
			}
		}
	}()
	return d
}

// tenancy is one server's time behind a door.
type tenancy struct {
	*door
	over context.Context
	end  context.CancelFunc
}

func (l tenancy) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.over.Done():
		return nil, net.ErrClosed
	}
}

func (l tenancy) Close() error {
	l.end()
	return nil
}

type gateway struct {
	t        *testing.T
	ctx      context.Context
	node     node.Node
	services *services
	doors    map[string]*door
	stops    map[string]func()
	address  string
	grpc     *grpc.ClientConn
	stop     func()
}

func start(t *testing.T, behind *services) *gateway {
	t.Helper()
	keys, err := auth.NewKeyring(meshtest.Token, "test-mesh-secret-0123456789")
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	g := &gateway{t: t, ctx: ctx, services: behind, doors: map[string]*door{}, stops: map[string]func(){}}
	g.node = node.Node{Config: config.Default(), Listener: meshtest.Listen(t), Keys: keys, Identity: meshtest.Identity, Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	g.node.Config.DrainTimeout = units.Duration(2 * patience)
	g.node.Config.Limits.RunInput = units.MiB

	serve := func(name string) string {
		g.doors[name] = newDoor(t)
		g.startService(name)
		return g.doors[name].Addr().String()
	}
	settings := Config{
		Node: &g.node, HTTP: meshtest.Listen(t),
		Scheduler: serve("scheduler"), SandboxBroker: serve("sandbox-broker"), ModelGateway: serve("model-gateway"), EventFanout: serve("event-fanout"),
	}
	g.stop = meshtest.Go(t, func(ctx context.Context) error { return Run(ctx, settings) })
	g.address, g.grpc = settings.HTTP.Addr().String(), meshtest.DialPublic(t, g.node.Listener)
	return g
}

func (g *gateway) startService(name string) {
	n := g.node
	over, end := context.WithCancel(context.Background())
	n.Listener = tenancy{g.doors[name], over, end}
	g.stops[name] = meshtest.Go(g.t, func(ctx context.Context) error {
		return n.Serve(ctx, func(server *grpc.Server) {
			switch name {
			case "scheduler":
				runv1.RegisterRunServiceServer(server, g.services)
				agentv1.RegisterAgentServiceServer(server, g.services)
				historyv1.RegisterHistoryServiceServer(server, g.services)
				conversationv1.RegisterConversationServiceServer(server, g.services)
				privatev1.RegisterWebhookServiceServer(server, g.services)
				workerv1.RegisterWorkerServiceServer(server, g.services)
			case "sandbox-broker":
				filev1.RegisterFileServiceServer(server, g.services)
			case "model-gateway":
				gatewayv1.RegisterCompatServiceServer(server, g.services)
			case "event-fanout":
				eventv1.RegisterEventServiceServer(server, g.services)
			}
		})
	})
}

// reply is a response whose body the test's end closes.
type reply struct {
	*http.Response
	t *testing.T
}

// try sends a request like "GET /v1/runs" with the token, unless the headers replace it.
func (g *gateway) try(route string, body io.Reader, headers ...string) (reply, error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(g.ctx, method, "http://"+g.address+path, body)
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Authorization", "Bearer "+meshtest.Token)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request) //nolint:bodyclose // The end of g.ctx closes it.
	return reply{response, g.t}, err
}

func (g *gateway) do(route string, body io.Reader, headers ...string) reply {
	g.t.Helper()
	response, err := g.try(route, body, headers...)
	require.NoError(g.t, err)
	return response
}

// text checks the status and returns the body.
func (r reply) text(code int) string {
	r.t.Helper()
	body, err := io.ReadAll(r.Body)
	require.NoError(r.t, err)
	require.Equal(r.t, code, r.StatusCode, "%s", body)
	return string(body)
}

// collect reads an upload to its end.
func collect(stream filev1.FileService_UploadFileServer) (*filev1.UploadFileRequest, error) {
	whole, err := stream.Recv()
	for err == nil {
		var next *filev1.UploadFileRequest
		next, err = stream.Recv()
		whole.Data = append(whole.Data, next.GetData()...)
	}
	if errors.Is(err, io.EOF) {
		return whole, nil
	}
	return nil, err
}
