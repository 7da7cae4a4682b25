package node_test

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

type runs struct {
	runv1.UnimplementedRunServiceServer
	entered, leave chan struct{}
}

func (r runs) GetRun(ctx context.Context, request *runv1.GetRunRequest) (*runv1.GetRunResponse, error) {
	switch request.GetId() {
	case "panic":
		panic("on purpose")
	case "silent":
		return nil, nats.ErrTimeout
	case "slow":
		close(r.entered)
		<-r.leave
	}
	return &runv1.GetRunResponse{Run: &runv1.Run{Id: auth.Caller(ctx).Tenant}}, nil
}

func serve(t *testing.T, service runs) (*meshtest.Mesh, *grpc.ClientConn, func()) {
	m := meshtest.New(t)
	m.Config.DrainTimeout *= 60
	n := m.Node()
	stop := meshtest.Go(t, func(ctx context.Context) error {
		return n.Serve(ctx, func(server *grpc.Server) {
			runv1.RegisterRunServiceServer(server, service)
			brokerv1.RegisterCommandServiceServer(server, brokerv1.UnimplementedCommandServiceServer{})
		})
	})
	return m, meshtest.Dial(t, n.Listener), stop
}

func TestEachKindOfCallTakesItsOwnKindOfToken(t *testing.T) {
	m, conn, _ := serve(t, runs{})
	for token, want := range map[string][4]codes.Code{
		"":                    {codes.OK, codes.Unauthenticated, codes.Unauthenticated, codes.Unauthenticated},
		"wrong":               {codes.OK, codes.Unauthenticated, codes.Unauthenticated, codes.Unauthenticated},
		meshtest.Token:        {codes.OK, codes.OK, codes.OK, codes.PermissionDenied},
		m.Keys.ServiceToken(): {codes.OK, codes.Unauthenticated, codes.Unauthenticated, codes.Unimplemented},
	} {
		ctx := t.Context()
		if token != "" {
			ctx = rpc.WithToken(ctx, token)
		}
		_, health := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
		_, public := runv1.NewRunServiceClient(conn).GetRun(ctx, &runv1.GetRunRequest{Id: "a"})
		_, private := brokerv1.NewCommandServiceClient(conn).CloseSandbox(ctx, &brokerv1.CloseSandboxRequest{Tenant: "a", RunId: "b"})
		assert.Equal(t, want, [4]codes.Code{status.Code(health), status.Code(reflect(ctx, conn)), status.Code(public), status.Code(private)}, token)
	}
}

func reflect(ctx context.Context, conn *grpc.ClientConn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(ctx)
	if err != nil {
		return err
	}
	_ = stream.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}})
	_, err = stream.Recv()
	return err
}

func TestErrorsGetTheirCodes(t *testing.T) {
	_, conn, _ := serve(t, runs{})
	for id, want := range map[string]codes.Code{"": codes.InvalidArgument, "panic": codes.Internal, "silent": codes.Unavailable} {
		_, err := runv1.NewRunServiceClient(conn).GetRun(meshtest.AsOperator(t.Context()), &runv1.GetRunRequest{Id: id})
		assert.Equal(t, want, status.Code(err), id)
	}
}

func TestAStopLetsTheCallInFlightFinish(t *testing.T) {
	service := runs{entered: make(chan struct{}), leave: make(chan struct{})}
	_, conn, stop := serve(t, service)
	go func() {
		<-service.entered
		ready := conn.GetState()
		go stop()
		conn.WaitForStateChange(t.Context(), ready)
		close(service.leave)
	}()
	reply, err := runv1.NewRunServiceClient(conn).GetRun(meshtest.AsOperator(t.Context()), &runv1.GetRunRequest{Id: "slow"})
	require.NoError(t, err)
	assert.Equal(t, auth.DefaultTenant, reply.GetRun().GetId())
}
