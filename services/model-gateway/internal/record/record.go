// Package record keeps the records of model calls.
package record

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/blob"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// Store is the CALLS stream.
type Store struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	// meters is nil with metrics off.
	meters *meters
}

// Open binds to the stream.
func Open(ctx context.Context, js jetstream.JetStream) (*Store, error) {
	stream, err := js.Stream(ctx, topology.CallsStream)
	if err != nil {
		return nil, fmt.Errorf("opening the records of model calls: %w", err)
	}
	return &Store{js: js, stream: stream}, nil
}

// Reference returns what stands for a prompt or an answer in a record.
func Reference(content proto.Message) *modelv1.ContentReference {
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(content)
	return &modelv1.ContentReference{Digest: blob.Digest(data), Size: int64(len(data))}
}

// Add sends a record on its way, and keeps no call waiting for it.
func (s *Store) Add(tenant string, record *modelv1.CallRecord) error {
	if s.meters != nil {
		s.meters.count(tenant, record)
	}
	if record.GetOutcome() != modelv1.CallOutcome_CALL_OUTCOME_SUCCEEDED || len(record.GetRoute()) > 1 {
		record = unquoted(record)
	}
	data, err := proto.Marshal(record)
	if err != nil {
		return err
	}
	return s.js.Conn().Publish(topology.CallsSubject(tenant, record.GetRunId()), data)
}

// quotation matches one to its end, or to that of a message which was cut short.
var quotation = regexp.MustCompile(`"(?:[^"\\]|\\.)*("|\\?$)`)

// unquoted returns a record without the words of providers, who may repeat a prompt or an answer.
func unquoted(record *modelv1.CallRecord) *modelv1.CallRecord {
	record = proto.CloneOf(record)
	if err := record.GetError(); err != nil {
		err.Message = quotation.ReplaceAllString(err.GetMessage(), `"…"`)
	}
	for _, hop := range record.GetRoute() {
		hop.Error = quotation.ReplaceAllString(hop.GetError(), `"…"`)
	}
	return record
}

// List returns a page of a tenant's records.
func (s *Store) List(ctx context.Context, tenant string, request *modelv1.ListModelCallsRequest, size int) (*modelv1.ListModelCallsResponse, error) {
	from, err := s.start(ctx, request)
	if err != nil {
		return nil, err
	}
	subject := topology.CallsSubject(tenant, "*")
	if run := request.GetRunId(); run != "" {
		subject = topology.CallsSubject(tenant, run)
	}
	page := &modelv1.ListModelCallsResponse{}
	for {
		next, err := s.stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(subject))
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound):
			return page, nil
		case err != nil:
			return nil, err
		case len(page.GetCalls()) == size:
			page.NextPageToken = strconv.FormatUint(next.Sequence, 10)
			return page, nil
		}
		record := &modelv1.CallRecord{}
		if err := proto.Unmarshal(next.Data, record); err != nil {
			return nil, err
		}
		page.Calls, from = append(page.Calls, record), next.Sequence+1
	}
}

// start returns the stream sequence at which a page begins.
func (s *Store) start(ctx context.Context, request *modelv1.ListModelCallsRequest) (uint64, error) {
	if token := request.GetPageToken(); token != "" {
		from, err := strconv.ParseUint(token, 10, 63)
		if err != nil || from == 0 {
			return 0, status.Error(codes.InvalidArgument, "the page token is not one that this call gave out")
		}
		return from, nil
	}
	if request.GetStartTime() == nil {
		return 1, nil
	}
	return s.firstSince(ctx, request.GetStartTime().AsTime())
}

func (s *Store) firstSince(ctx context.Context, since time.Time) (uint64, error) {
	stream, err := s.js.Stream(ctx, topology.CallsStream)
	if err != nil {
		return 0, err
	}
	low, high := max(stream.CachedInfo().State.FirstSeq, 1), stream.CachedInfo().State.LastSeq+1
	for low < high {
		middle := low + (high-low)/2
		switch message, err := s.stream.GetMsg(ctx, middle); {
		case errors.Is(err, jetstream.ErrMsgNotFound), err == nil && message.Time.Before(since):
			low = middle + 1
		case err != nil:
			return 0, err
		default:
			high = middle
		}
	}
	return low, nil
}
