// Package eventfanout delivers the journal's events: to watchers, with live deltas between them,
// to the public EVENTS stream, and to webhooks. It never writes the journal.
package eventfanout

import (
	"context"
	"sync"

	"google.golang.org/grpc"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	webhookv1 "github.com/runmesh/runmesh/gen/go/runmesh/webhook/v1"
	"github.com/runmesh/runmesh/services/event-fanout/internal/api"
	"github.com/runmesh/runmesh/services/event-fanout/internal/export"
	"github.com/runmesh/runmesh/services/event-fanout/internal/feed"
	"github.com/runmesh/runmesh/services/event-fanout/internal/subscribers"
	"github.com/runmesh/runmesh/services/event-fanout/internal/webhooks"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/node"
)

// Config is what the event-fanout runs with.
type Config struct {
	Node *node.Node
	// SandboxBroker is that service's gRPC address.
	SandboxBroker string
}

// Run serves until ctx ends. Watchers and EVENTS then get what is already committed, for as long
// as the drain timeout allows.
func Run(ctx context.Context, config Config) error {
	n := config.Node
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	draining, drained := n.Draining(ctx)
	defer drained()

	// A stop that comes while the service starts is a clean one too.
	runs, err := journal.Open(draining, n.JetStream)
	if err != nil {
		return err
	}
	broker, err := n.Reach(node.SandboxBroker, config.SandboxBroker)
	if err != nil {
		return err
	}
	defer broker.Close()
	hooks, err := webhooks.Open(draining, n, runs, brokerv1.NewDeliveryServiceClient(broker))
	if err != nil {
		return err
	}
	live := feed.New(runs, n.JetStream.Conn(), n.Redactor())
	exporter := export.New(runs, n.JetStream, n.Redactor(), n.Log)
	requests, err := subscribers.Serve(n.JetStream.Conn())
	if err != nil {
		return err
	}
	defer func() { _ = requests.Unsubscribe() }()

	var tasks sync.WaitGroup
	tasks.Go(func() { live.Dispatch(ctx) })
	tasks.Go(func() { n.KeepRunning(ctx, "following the journal for watchers", live.Follow) })
	tasks.Go(func() {
		n.KeepRunning(ctx, "publishing to EVENTS", exporter.Follow)
		if err := exporter.CatchUp(draining); err != nil {
			n.Log.WarnContext(ctx, "EVENTS is behind the journal, and will catch up at the next start", "error", err)
		}
	})
	tasks.Go(func() { hooks.Run(ctx, draining) })
	tasks.Go(func() { observe(ctx, draining, n, runs) })
	err = n.Serve(ctx, func(server *grpc.Server) {
		eventv1.RegisterEventServiceServer(server, &api.Server{Journal: runs, Feed: live, Redactor: n.Redactor(), Keys: n.Keys, NATS: n.JetStream.Conn()})
		webhookv1.RegisterWebhookServiceServer(server, webhooks.Server{Dispatcher: hooks})
	})
	stop()
	tasks.Wait()
	return err
}
