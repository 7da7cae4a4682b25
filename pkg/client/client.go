// Package client calls a runmesh server from Go: it registers workflows, starts, watches, controls
// and forks runs, looks back at them, steers and inspects agents, decides approvals, moves files,
// uses sandboxes, serves tools as a worker, and looks up models.
//
// The server's refusals are gRPC status errors, so [google.golang.org/grpc/status.Code] tells them
// apart. A call fails with Unavailable when the server cannot be reached, except where its comment
// says that it tries again.
package client

import (
	"context"
	"fmt"
	"math"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
	conversationv1 "github.com/runmesh/runmesh/gen/go/runmesh/conversation/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	secretv1 "github.com/runmesh/runmesh/gen/go/runmesh/secret/v1"
	triggerv1 "github.com/runmesh/runmesh/gen/go/runmesh/trigger/v1"
	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
)

// pingInterval is how soon a watch notices a server that vanished without closing the connection.
const pingInterval = 10 * time.Second

// Client is a connection to one mesh. It is safe for concurrent use.
type Client struct {
	conn          *grpc.ClientConn
	workflows     workflowv1.WorkflowServiceClient
	runs          runv1.RunServiceClient
	history       historyv1.HistoryServiceClient
	approvals     approvalv1.ApprovalServiceClient
	agents        agentv1.AgentServiceClient
	conversations conversationv1.ConversationServiceClient
	events        eventv1.EventServiceClient
	files         filev1.FileServiceClient
	secrets       secretv1.SecretServiceClient
	triggers      triggerv1.TriggerServiceClient
	queues        workerv1.WorkerServiceClient
	models        modelv1.ModelServiceClient
	snapshots     sandboxv1.SnapshotServiceClient
	sandboxes     sandboxv1.SandboxServiceClient
	processes     sandboxv1.ProcessServiceClient
	sandboxFiles  sandboxv1.SandboxFileServiceClient
	desktops      sandboxv1.DesktopServiceClient
}

// Dial returns a client of the mesh whose gRPC port is at address: https://HOST:PORT for TLS, or
// HOST:PORT for plain text. It connects on the first call, and again whenever the connection is
// lost. Every call carries token.
//
// TLS trusts the system's CAs, and those in the file that RUNMESH_CA_FILE names. The options override
// the client's own, so [grpc.WithTransportCredentials] sets up TLS in any other way.
func Dial(address, token string, options ...grpc.DialOption) (*Client, error) {
	target, transport, err := transportTo(address)
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient(target, append([]grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithPerRPCCredentials(bearer(token)),
		grpc.WithDisableServiceConfig(),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingInterval}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: shortestPause, Multiplier: 1.6, Jitter: 0.2, MaxDelay: longestPause},
			MinConnectTimeout: 5 * time.Second,
		}),
		// The server's limits bound a reply, and an operator may raise them.
		// To size a window by itself, gRPC would answer each message with a ping.
		grpc.WithStaticStreamWindowSize(4 << 20), grpc.WithStaticConnWindowSize(16 << 20),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", address, err)
	}
	return &Client{
		conn:          conn,
		workflows:     workflowv1.NewWorkflowServiceClient(conn),
		runs:          runv1.NewRunServiceClient(conn),
		history:       historyv1.NewHistoryServiceClient(conn),
		approvals:     approvalv1.NewApprovalServiceClient(conn),
		agents:        agentv1.NewAgentServiceClient(conn),
		conversations: conversationv1.NewConversationServiceClient(conn),
		events:        eventv1.NewEventServiceClient(conn),
		files:         filev1.NewFileServiceClient(conn),
		secrets:       secretv1.NewSecretServiceClient(conn),
		triggers:      triggerv1.NewTriggerServiceClient(conn),
		queues:        workerv1.NewWorkerServiceClient(conn),
		models:        modelv1.NewModelServiceClient(conn),
		snapshots:     sandboxv1.NewSnapshotServiceClient(conn),
		sandboxes:     sandboxv1.NewSandboxServiceClient(conn),
		processes:     sandboxv1.NewProcessServiceClient(conn),
		sandboxFiles:  sandboxv1.NewSandboxFileServiceClient(conn),
		desktops:      sandboxv1.NewDesktopServiceClient(conn),
	}, nil
}

// Close ends the connection and the calls in flight. Runs go on.
func (c *Client) Close() error {
	return c.conn.Close()
}

// NATSCredentials returns what a JetStream subscriber needs to read its tenant's events. Each name
// has its own position in the stream, and the credentials end when the client's API key does.
func (c *Client) NATSCredentials(ctx context.Context, name string) (*eventv1.NatsCredentials, error) {
	reply, err := c.events.IssueNatsCredentials(ctx, &eventv1.IssueNatsCredentialsRequest{Name: name})
	return reply.GetCredentials(), err
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
