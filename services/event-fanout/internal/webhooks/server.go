package webhooks

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	storedv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/webhook/v1"
	webhookv1 "github.com/runmesh/runmesh/gen/go/runmesh/webhook/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

const (
	// mostWebhooks is a tenant's. Each one reads the journal.
	mostWebhooks = 20

	defaultPage, largestPage = 100, 1000
)

// Server answers within the caller's tenant.
type Server struct {
	webhookv1.UnimplementedWebhookServiceServer
	*Dispatcher
}

// CreateWebhook implements the WebhookService.
func (s Server) CreateWebhook(ctx context.Context, request *webhookv1.CreateWebhookRequest) (*webhookv1.CreateWebhookResponse, error) {
	tenant := auth.Caller(ctx).Tenant
	if err := cmp.Or(checkWorkflows(request.GetWorkflows()), checkTypes(request.GetTypes()), s.node.Room()); err != nil {
		return nil, err
	}
	if others, err := s.store.list(ctx, tenant); err != nil {
		return nil, err
	} else if len(others) >= mostWebhooks {
		return nil, status.Errorf(codes.FailedPrecondition, "the tenant has %d webhooks, which is the limit; delete one first", len(others))
	}
	hook := &webhookv1.OutboundWebhook{
		Id: "wh_" + strings.ToLower(rand.Text()), Url: request.GetUrl(), CreateTime: timestamppb.Now(),
		Workflows: request.GetWorkflows(), Types: request.GetTypes(), Headers: request.GetHeaders(),
	}
	secret, err := s.sender.admit(ctx, targetOf(tenant, hook))
	if err != nil {
		return nil, err
	}
	end, err := s.sender.journal.End(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.store.save(ctx, &record{Record: &storedv1.Record{Tenant: tenant, Webhook: hook, Cursor: end}}); err != nil {
		return nil, err
	}
	s.announce()
	hook.Secret = secret
	return &webhookv1.CreateWebhookResponse{Webhook: hook}, nil
}

// checkWorkflows accepts a name that is yet to be registered.
func checkWorkflows(names []string) error {
	for _, name := range names {
		if !topology.ValidName(name) {
			return status.Errorf(codes.InvalidArgument, "%.100q cannot be a workflow's name; give the name alone, with no version or wildcard", name)
		}
	}
	return nil
}

// checkTypes is stricter than a watch is, since nobody is there to see that nothing comes.
func checkTypes(patterns []string) error {
	known := slices.DeleteFunc(event.Types(), isDelta)
	for _, pattern := range patterns {
		switch {
		case !event.IsPattern(pattern):
			return status.Errorf(codes.InvalidArgument, "%.100q is not an event type; write it like step.completed, step.* or *", pattern)
		case isDelta(pattern):
			return status.Errorf(codes.InvalidArgument, "%.100q is not stored, and so goes to no webhook; watch the run for its deltas", pattern)
		case !strings.HasPrefix(pattern, "custom.") && !slices.ContainsFunc(known, event.Filter{pattern}.Admits):
			return status.Errorf(codes.InvalidArgument, "no event has the type %.100q; %s", pattern, yamldoc.Hint(pattern, known))
		}
	}
	return nil
}

func isDelta(eventType string) bool { return strings.HasPrefix(eventType, "delta.") }

// ListWebhooks implements the WebhookService.
func (s Server) ListWebhooks(ctx context.Context, _ *webhookv1.ListWebhooksRequest) (*webhookv1.ListWebhooksResponse, error) {
	records, err := s.store.list(ctx, auth.Caller(ctx).Tenant)
	if err != nil {
		return nil, err
	}
	reply := &webhookv1.ListWebhooksResponse{}
	for _, r := range records {
		hook := r.GetWebhook()
		for _, lane := range r.GetLanes() {
			hook.RetryingRuns += min(lane.GetAttempts(), 1)
		}
		if hook.GetRetryingRuns() == 0 && !r.disabled() {
			hook.LastError = ""
		}
		reply.Webhooks = append(reply.Webhooks, hook)
	}
	return reply, nil
}

// DeleteWebhook implements the WebhookService.
func (s Server) DeleteWebhook(ctx context.Context, request *webhookv1.DeleteWebhookRequest) (*webhookv1.DeleteWebhookResponse, error) {
	r, err := s.find(ctx, request.GetId())
	if err != nil {
		return nil, err
	}
	defer s.announce()
	return &webhookv1.DeleteWebhookResponse{}, s.store.delete(ctx, r.key())
}

// ListWebhookFailures returns one page. Its token is the stream sequence of its last failure.
func (s Server) ListWebhookFailures(ctx context.Context, request *webhookv1.ListWebhookFailuresRequest) (*webhookv1.ListWebhookFailuresResponse, error) {
	after, err := strconv.ParseUint(cmp.Or(request.GetPageToken(), "0"), 10, 63)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, "the page token is not valid; send the previous reply's next_page_token unchanged")
	}
	r, err := s.find(ctx, request.GetWebhookId())
	if err != nil {
		return nil, err
	}
	failures, last, err := s.store.failures(ctx, r.key(), after, min(cmp.Or(int(request.GetPageSize()), defaultPage), largestPage))
	page := &webhookv1.ListWebhookFailuresResponse{Failures: failures}
	if last > 0 {
		page.NextPageToken = strconv.FormatUint(last, 10)
	}
	return page, err
}

// ResendWebhookFailure implements the WebhookService.
func (s Server) ResendWebhookFailure(ctx context.Context, request *webhookv1.ResendWebhookFailureRequest) (*webhookv1.ResendWebhookFailureResponse, error) {
	r, err := s.find(ctx, request.GetWebhookId())
	if err != nil {
		return nil, err
	}
	failure, err := s.store.failure(ctx, r.key(), request.GetId())
	if err != nil {
		return nil, err
	}
	// A failure whose event is gone goes too, or its webhook could stay disabled for ever.
	unsent := s.resend(ctx, targetOf(r.GetTenant(), r.GetWebhook()), failure)
	if unsent != nil && status.Code(unsent) != codes.NotFound {
		return nil, unsent
	}
	if err := s.enable(ctx, r.key()); err != nil {
		return nil, err
	}
	if err := s.store.dropFailures(ctx, r.key(), failure.GetRunId(), failure.GetId()); err != nil {
		return nil, err
	}
	if unsent != nil {
		return nil, status.Errorf(codes.NotFound, "%s, so this failure is dropped and the webhook is enabled; resend any others", status.Convert(unsent).Message())
	}
	return &webhookv1.ResendWebhookFailureResponse{}, nil
}

func (s Server) resend(ctx context.Context, to target, failure *webhookv1.WebhookFailure) error {
	tail, err := s.sender.journal.Tail(ctx, to.tenant, failure.GetRunId())
	if err != nil {
		return err
	}
	for e, err := range s.sender.events(ctx, tail, failure.GetSeq()) {
		if err != nil {
			return err
		} else if to.messageID(e) != failure.GetId() {
			break
		}
		reply, err := s.sender.send(ctx, to, tail, e)
		if reply.GetError() != "" {
			return status.Errorf(codes.FailedPrecondition, "the event was not delivered, and stays among the failures: %s", reply.GetError())
		}
		return err
	}
	return status.Errorf(codes.NotFound, "the run %s no longer has the event of this failure", failure.GetRunId())
}

// enable lets a webhook that was disabled go on from where it stopped.
func (s Server) enable(ctx context.Context, hook key) error {
	for {
		r, err := s.store.get(ctx, hook)
		if err != nil || !r.disabled() {
			return err
		}
		r.Webhook.DisableTime, r.Owner = nil, ""
		if err := s.store.save(ctx, r); !errors.Is(err, errChanged) {
			s.announce()
			return err
		}
	}
}

func (s Server) find(ctx context.Context, id string) (*record, error) {
	return s.store.get(ctx, key{auth.Caller(ctx).Tenant, id})
}
