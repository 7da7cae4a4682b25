package api

import (
	"cmp"
	"context"

	"github.com/nats-io/nats.go/jetstream"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/event-fanout/internal/across"
	"github.com/runmesh/runmesh/services/event-fanout/internal/feed"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// WatchEvents lasts until its caller leaves or the service stops.
func (s *Server) WatchEvents(request *eventv1.WatchEventsRequest, stream eventv1.EventService_WatchEventsServer) error {
	filter, err := filterOf(request.GetTypes())
	if err != nil {
		return err
	}
	js, err := jetstream.New(s.NATS)
	if err != nil {
		return err
	}
	tenant := auth.Caller(stream.Context()).Tenant
	cursors, err := across.NewCursors(s.Keys.CursorsKey(), s.Journal.ID(), tenant)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(stream.Context())
	defer stop(nil)
	go func() {
		select {
		case <-s.Feed.Stopped():
			stop(rpc.ErrStopping)
		case <-ctx.Done():
		}
	}()
	watch := across.Watch{
		JetStream: js, Cursors: cursors, KeepAlive: feed.KeepAlive, Send: stream.Send,
		Subjects: topology.EventSubject(tenant, cmp.Or(request.GetWorkflow(), "*"), "*", ">"), Types: filter,
	}
	if err = watch.Run(ctx, request.GetCursor()); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
