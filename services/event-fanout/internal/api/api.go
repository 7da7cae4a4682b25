// Package api serves runmesh.event.v1.EventService.
package api

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/event-fanout/internal/feed"
	"github.com/runmesh/runmesh/services/event-fanout/internal/outgoing"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/internal/topology"
)

const (
	pageEvents = 1000
	// pageBytes keeps a page under the 4 MiB that gRPC clients accept by default.
	pageBytes = 3 << 20
)

// Server answers within the caller's tenant.
type Server struct {
	eventv1.UnimplementedEventServiceServer

	Journal *journal.Journal
	Feed    *feed.Feed
	// Redactor has the server's rules.
	Redactor *redact.Redactor
	Keys     *auth.Keyring
	NATS     *nats.Conn
}

// WatchRun sends its headers once the run is found, so that a caller can tell a refusal from a
// run in which nothing happens.
func (s *Server) WatchRun(request *eventv1.WatchRunRequest, stream eventv1.EventService_WatchRunServer) error {
	filter, err := filterOf(request.GetTypes())
	if err != nil {
		return err
	}
	tail, err := s.tail(stream.Context(), request.GetRunId())
	if err != nil {
		return err
	}
	if err := stream.SendHeader(nil); err != nil {
		return err
	}
	return s.Feed.Watch(stream.Context(), tail, request.GetAfterSeq(), filter, func(encoded []byte) error {
		// Unknown fields are sent as they are.
		response := &eventv1.WatchRunResponse{}
		response.ProtoReflect().SetUnknown(encoded)
		return stream.Send(response)
	})
}

// filterOf accepts a type that this build does not know, because a client may be newer than its server.
func filterOf(types []string) (event.Filter, error) {
	for _, pattern := range types {
		if !event.IsPattern(pattern) {
			return nil, status.Errorf(codes.InvalidArgument, "%.100q is not an event type; write it like step.completed, step.* or *", pattern)
		}
	}
	if len(types) == 0 {
		return event.Filter{"*"}, nil
	}
	return types, nil
}

// ListEvents returns one page. Its token is the number of its last event.
func (s *Server) ListEvents(ctx context.Context, request *eventv1.ListEventsRequest) (*eventv1.ListEventsResponse, error) {
	after := request.GetAfterSeq()
	if token := request.GetPageToken(); token != "" {
		var err error
		if after, err = strconv.ParseInt(token, 10, 64); err != nil || after < 1 {
			return nil, status.Error(codes.InvalidArgument, "the page token is not valid; send the previous reply's next_page_token unchanged")
		}
	}
	count := int(request.GetPageSize())
	if count == 0 || count > pageEvents {
		count = pageEvents
	}
	tail, err := s.tail(ctx, request.GetRunId())
	if err != nil {
		return nil, err
	}

	page, size, redactor := &eventv1.ListEventsResponse{}, 0, s.redactor(tail)
	for e, err := range s.Journal.Read(ctx, tail, after) {
		if err != nil {
			return nil, err
		}
		page.Events = append(page.Events, outgoing.Event(e, redactor, outgoing.Bounded))
		size += proto.Size(e)
		if full := len(page.GetEvents()) == count || size >= pageBytes; full && e.GetSeq() < tail.LastSeq() {
			page.NextPageToken = strconv.FormatInt(e.GetSeq(), 10)
			break
		}
	}
	return page, nil
}

// GetEvent returns an event with its payload, whatever the size.
func (s *Server) GetEvent(ctx context.Context, request *eventv1.GetEventRequest) (*eventv1.GetEventResponse, error) {
	tail, err := s.tail(ctx, request.GetRunId())
	if err != nil {
		return nil, err
	}
	for e, err := range s.Journal.Read(ctx, tail, request.GetSeq()-1) {
		if err != nil {
			return nil, err
		}
		return &eventv1.GetEventResponse{Event: outgoing.Event(e, s.redactor(tail), outgoing.Whole)}, nil
	}
	return nil, status.Errorf(codes.NotFound, "the run %s has no event %d; its latest is %d", tail.RunID(), request.GetSeq(), tail.LastSeq())
}

// IssueNatsCredentials derives the credentials, and stores nothing. They name the caller's key, and end with it.
func (s *Server) IssueNatsCredentials(ctx context.Context, request *eventv1.IssueNatsCredentialsRequest) (*eventv1.IssueNatsCredentialsResponse, error) {
	caller := auth.Caller(ctx)
	if caller.Session {
		return nil, status.Error(codes.PermissionDenied, "a session cannot issue NATS credentials, which would outlast it; use an API key")
	}
	subscriber := topology.Subscriber{Tenant: caller.Tenant, Name: request.GetName(), KeyID: caller.KeyID}
	// Servers, unlike ConnectedUrl, leaves out the mesh's own user and password.
	servers := slices.Sorted(slices.Values(s.NATS.Servers()))
	return &eventv1.IssueNatsCredentialsResponse{Credentials: &eventv1.NatsCredentials{
		Url:            strings.Join(servers, ","),
		User:           subscriber.User(),
		Password:       s.Keys.SubscriberPassword(subscriber.User(), subscriber.KeyID),
		Stream:         topology.EventsStream,
		Consumer:       subscriber.Consumer(),
		Subject:        subscriber.Subjects(),
		InboxPrefix:    subscriber.InboxPrefix(),
		AllowPublish:   subscriber.AllowPublish(),
		AllowSubscribe: subscriber.AllowSubscribe(),
	}}, nil
}

func (s *Server) tail(ctx context.Context, run string) (*journal.Commit, error) {
	return s.Journal.Tail(ctx, auth.Caller(ctx).Tenant, run)
}

func (s *Server) redactor(tail *journal.Commit) *redact.Redactor {
	return s.Redactor.With(tail.GetRun().GetRedaction())
}
