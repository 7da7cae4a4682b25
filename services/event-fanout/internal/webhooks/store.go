package webhooks

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	storedv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/webhook/v1"
	webhookv1 "github.com/runmesh/runmesh/gen/go/runmesh/webhook/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// errChanged refuses to save a record that another has saved or deleted since it was read.
var errChanged = errors.New("the webhook was changed meanwhile")

// record is a webhook as it was read or last saved.
type record struct {
	*storedv1.Record
	revision uint64
}

// key names a webhook.
type key struct{ tenant, id string }

func (r *record) key() key { return key{r.GetTenant(), r.GetWebhook().GetId()} }

func (r *record) disabled() bool { return r.GetWebhook().GetDisableTime() != nil }

// store is the WEBHOOKS stream.
type store struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	// maxFailures is how many one webhook keeps.
	maxFailures int
}

// get returns a record, or a NOT_FOUND status. The id may come from a request.
func (s *store) get(ctx context.Context, hook key) (*record, error) {
	r := &record{Record: &storedv1.Record{}}
	var err error
	if topology.ValidName(hook.id) {
		r.revision, err = s.last(ctx, topology.WebhookSubject(hook.tenant, hook.id), r.Record)
	}
	if err == nil && r.revision == 0 {
		err = status.Errorf(codes.NotFound, "there is no webhook %.128q", hook.id)
	}
	return r, err
}

// list returns the records of a tenant, or with "*" of all, oldest first.
func (s *store) list(ctx context.Context, tenant string) ([]*record, error) {
	// One that is saved meanwhile comes twice.
	latest := map[string]*record{}
	for message, err := range s.after(ctx, topology.WebhookSubject(tenant, "*"), 0) {
		if err != nil {
			return nil, err
		}
		r := &record{&storedv1.Record{}, message.Sequence}
		if err := decode(message, r.Record); err != nil {
			return nil, err
		}
		latest[message.Subject] = r
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b *record) int {
		return a.GetWebhook().GetCreateTime().AsTime().Compare(b.GetWebhook().GetCreateTime().AsTime())
	}), nil
}

// save is a compare-and-set.
func (s *store) save(ctx context.Context, r *record) error {
	hook := r.key()
	revision, err := s.put(ctx, topology.WebhookSubject(hook.tenant, hook.id), r.Record, jetstream.WithExpectLastSequencePerSubject(r.revision))
	if topology.Overtaken(err) {
		return errChanged
	} else if err == nil {
		r.revision = revision
	}
	return err
}

// delete removes a webhook with its failures.
func (s *store) delete(ctx context.Context, hook key) error {
	return s.purge(ctx, topology.WebhookSubjects(hook.tenant, hook.id))
}

// addFailure drops the oldest beyond the bound. An event that fails twice, as after a crash, is listed once.
func (s *store) addFailure(ctx context.Context, hook key, failure *webhookv1.WebhookFailure) error {
	if _, err := s.put(ctx, topology.WebhookFailureSubject(hook.tenant, hook.id, failure.GetRunId(), failure.GetId()), failure); err != nil {
		return err
	}
	return s.purge(ctx, topology.WebhookFailureSubject(hook.tenant, hook.id, "*", "*"), jetstream.WithPurgeKeep(uint64(s.maxFailures)))
}

// failure returns one, or a NOT_FOUND status. The id may come from a request.
func (s *store) failure(ctx context.Context, hook key, id string) (_ *webhookv1.WebhookFailure, err error) {
	failure, sequence := &webhookv1.WebhookFailure{}, uint64(0)
	if topology.ValidName(id) {
		sequence, err = s.last(ctx, topology.WebhookFailureSubject(hook.tenant, hook.id, "*", id), failure)
	}
	if err == nil && sequence == 0 {
		err = status.Errorf(codes.NotFound, "the webhook %s has no failure %.128q", hook.id, id)
	}
	return failure, err
}

// failures returns some of those after a stream sequence, and the sequence of the last if more follow.
func (s *store) failures(ctx context.Context, hook key, after uint64, count int) (page []*webhookv1.WebhookFailure, last uint64, err error) {
	for message, err := range s.after(ctx, topology.WebhookFailureSubject(hook.tenant, hook.id, "*", "*"), after) {
		if err != nil {
			return nil, 0, err
		} else if len(page) == count {
			return page, last, nil
		}
		failure := &webhookv1.WebhookFailure{}
		if err := decode(message, failure); err != nil {
			return nil, 0, err
		}
		page, last = append(page, failure), message.Sequence
	}
	return page, 0, nil
}

// dropFailures removes one of a run's, or with "*" all.
func (s *store) dropFailures(ctx context.Context, hook key, run, id string) error {
	return s.purge(ctx, topology.WebhookFailureSubject(hook.tenant, hook.id, run, id))
}

func (s *store) put(ctx context.Context, subject string, value proto.Message, conditions ...jetstream.PublishOpt) (uint64, error) {
	data, err := proto.Marshal(value)
	if err != nil {
		return 0, err
	}
	ack, err := topology.Replace(ctx, s.js, subject, data, conditions...)
	if err != nil {
		return 0, fmt.Errorf("writing %s: %w", subject, err)
	}
	return ack.Sequence, nil
}

// last reads a subject's message and returns its sequence, or 0 if there is none.
func (s *store) last(ctx context.Context, subject string, into proto.Message) (uint64, error) {
	message, err := s.stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, fmt.Errorf("reading %s: %w", subject, err)
	}
	return message.Sequence, decode(message, into)
}

// after yields the messages of some subjects after a stream sequence. An error is its last value.
func (s *store) after(ctx context.Context, subjects string, sequence uint64) iter.Seq2[*jetstream.RawStreamMsg, error] {
	return func(yield func(*jetstream.RawStreamMsg, error) bool) {
		for {
			message, err := s.stream.GetMsg(ctx, sequence+1, jetstream.WithGetMsgSubject(subjects))
			switch {
			case errors.Is(err, jetstream.ErrMsgNotFound):
				return
			case err != nil:
				yield(nil, fmt.Errorf("reading %s: %w", subjects, err))
				return
			case !yield(message, nil):
				return
			}
			sequence = message.Sequence
		}
	}
}

func (s *store) purge(ctx context.Context, subjects string, options ...jetstream.StreamPurgeOpt) error {
	if err := s.stream.Purge(ctx, append(options, jetstream.WithPurgeSubject(subjects))...); err != nil {
		return fmt.Errorf("purging %s: %w", subjects, err)
	}
	return nil
}

func decode(message *jetstream.RawStreamMsg, into proto.Message) error {
	if err := proto.Unmarshal(message.Data, into); err != nil {
		return fmt.Errorf("%s is damaged: %w", message.Subject, err)
	}
	return nil
}
