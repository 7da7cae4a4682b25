package webhooks

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	webhookv1 "github.com/runmesh/runmesh/gen/go/runmesh/webhook/v1"
	"github.com/runmesh/runmesh/internal/apijson"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/event-fanout/internal/outgoing"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

const (
	// brokerPatience is how long a broker may take, beyond the time that an endpoint has.
	brokerPatience = 10 * time.Second
	// nearTail is how many events from a run's end may be read all at once.
	nearTail = 64
)

// target is what never changes of a webhook, so that goroutines may share it.
type target struct {
	key
	endpoint  *brokerv1.Endpoint
	workflows []string
	types     event.Filter
}

func targetOf(tenant string, hook *webhookv1.OutboundWebhook) target {
	return target{
		key:       key{tenant, hook.GetId()},
		endpoint:  &brokerv1.Endpoint{Tenant: tenant, WebhookId: hook.GetId(), Url: hook.GetUrl(), Headers: hook.GetHeaders()},
		workflows: hook.GetWorkflows(), types: hook.GetTypes(),
	}
}

func (t target) wantsWorkflow(name string) bool {
	return len(t.workflows) == 0 || slices.Contains(t.workflows, name)
}

func (t target) wants(e *eventv1.Event) bool {
	return !e.GetInherited() && (len(t.types) == 0 || t.types.Admits(e.GetType()))
}

// messageID is an event's webhook-id. The time is part of it because a run's id and a number can come
// again for another event, after a deletion or a restore.
func (t target) messageID(e *eventv1.Event) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %s %d %d", t.id, e.GetRunId(), e.GetSeq(), e.GetTime().AsTime().UnixNano()))
	return fmt.Sprintf("msg_%x", digest[:16])
}

// sender takes events from the journal to a broker.
type sender struct {
	journal  *journal.Journal
	scanner  *journal.Scanner
	redactor *redact.Redactor
	broker   brokerv1.DeliveryServiceClient
	token    string
	timeout  time.Duration
}

// events yields a run's events from a number on. An error is its last value.
func (s *sender) events(ctx context.Context, tail *journal.Commit, from int64) iter.Seq2[*eventv1.Event, error] {
	if tail.LastSeq()-from < nearTail {
		return s.journal.Read(ctx, tail, from-1)
	}
	return s.scanner.Scan(ctx, tail, from-1)
}

// admit returns a new webhook's secret.
func (s *sender) admit(ctx context.Context, to target) (string, error) {
	ctx, cancel := context.WithTimeout(rpc.WithToken(ctx, s.token), brokerPatience)
	defer cancel()
	reply, err := s.broker.AdmitEndpoint(ctx, &brokerv1.AdmitEndpointRequest{Endpoint: to.endpoint})
	return reply.GetSecret(), fromBroker(err)
}

// send makes one attempt with an event of the run whose latest commit is tail. An error is the mesh's own.
func (s *sender) send(ctx context.Context, to target, tail *journal.Commit, e *eventv1.Event) (*brokerv1.DeliverResponse, error) {
	data, err := apijson.Marshal(outgoing.Event(e, s.redactor.With(tail.GetRun().GetRedaction()), outgoing.Bounded))
	if err != nil {
		// No later attempt would do better, and it must not hold up other runs.
		return &brokerv1.DeliverResponse{Error: "the event cannot be written as JSON"}, nil
	}
	body := jsontext.Object(
		jsontext.Member{Key: "type", Value: jsontext.Of(e.GetType())},
		jsontext.Member{Key: "timestamp", Value: jsontext.Of(e.GetTime().AsTime())},
		jsontext.Member{Key: "data", Value: string(data)},
	)
	ctx, cancel := context.WithTimeout(rpc.WithToken(ctx, s.token), s.timeout+brokerPatience)
	defer cancel()
	reply, err := s.broker.Deliver(ctx, &brokerv1.DeliverRequest{Endpoint: to.endpoint, Id: to.messageID(e), Body: []byte(body)})
	return reply, fromBroker(err)
}

// fromBroker passes on a refusal of the request, and names the broker in any other error.
func fromBroker(err error) error {
	if err == nil || status.Code(err) == codes.InvalidArgument {
		return err
	}
	return status.Errorf(codes.Unavailable, "the sandbox-broker, which sends webhooks, failed: %s; check that it runs, and that the event-fanout has its address",
		status.Convert(err).Message())
}
