package triggers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	privatev1 "github.com/runmesh/runmesh/gen/go/runmesh/private/trigger/v1"
	triggerv1 "github.com/runmesh/runmesh/gen/go/runmesh/trigger/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/internal/plaintext"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/launch"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// The only errors that a caller gets before its signature has passed.
var (
	errUnsigned  = status.Error(codes.Unauthenticated, "no webhook at this address accepts this signature; if there is one, the server's log says why")
	errUnchecked = status.Error(codes.Unavailable, "the signature cannot be checked now; try again")
)

// match is a trigger that accepts a request's signature, and the run that the request stands for.
type match struct {
	*workflow.Webhook
	run string
}

// DeliverWebhook implements the WebhookService.
func (t *Triggers) DeliverWebhook(ctx context.Context, request *privatev1.DeliverWebhookRequest) (*privatev1.DeliverWebhookResponse, error) {
	entry, webhooks, err := t.webhooks(ctx, request.GetTenant(), request.GetWorkflow())
	var matches []match
	if err == nil {
		matches, err = t.verify(ctx, request, webhooks)
	}
	if err != nil {
		t.Log.WarnContext(ctx, "a webhook's signature could not be checked", "error", err)
		return nil, errUnchecked
	}
	if len(matches) == 0 {
		return nil, errUnsigned
	}
	if err := t.Launcher.Quotas.Request(request.GetTenant(), false, t.Now()); err != nil {
		return nil, err
	}
	delivery, err := t.deliver(ctx, request, entry, matches)
	return &privatev1.DeliverWebhookResponse{Delivery: delivery}, err
}

// webhooks returns none for a workflow that does not exist.
func (t *Triggers) webhooks(ctx context.Context, tenant, name string) (*workflowv1.Workflow, []*workflow.Webhook, error) {
	if !topology.ValidName(tenant) || !topology.ValidName(name) {
		return nil, nil, nil
	}
	entry, err := t.Launcher.Catalog.Resolve(ctx, tenant, name)
	if status.Code(err) == codes.NotFound {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	definition, err := t.Launcher.Catalog.Outline(ctx, tenant, entry)
	if err != nil {
		return nil, nil, err
	}
	var webhooks []*workflow.Webhook
	for _, trigger := range definition.Triggers {
		if trigger.Webhook != nil {
			webhooks = append(webhooks, trigger.Webhook)
		}
	}
	return entry, webhooks, nil
}

// verify returns the triggers that accept a request's signature.
func (t *Triggers) verify(ctx context.Context, request *privatev1.DeliverWebhookRequest, webhooks []*workflow.Webhook) ([]match, error) {
	check := func(tenant, signature, secret string) (*brokerv1.VerifyWebhookResponse, error) {
		return t.Custody.VerifyWebhook(rpc.WithToken(ctx, t.Token), &brokerv1.VerifyWebhookRequest{
			Tenant: tenant, Secret: secret, Scheme: signature, Headers: request.GetHeaders(), Body: request.GetBody(),
		})
	}
	if len(webhooks) == 0 {
		// The broker is asked all the same, or its outage would tell which webhooks exist.
		if _, err := check(auth.DefaultTenant, "github", "NONE"); !isRefusal(err) {
			return nil, err
		}
		return nil, nil
	}
	var matches []match
	var refusals []string
	for _, webhook := range webhooks {
		switch reply, err := check(request.GetTenant(), webhook.Signature, webhook.Secret); {
		case isRefusal(err):
			refusals = append(refusals, status.Convert(err).Message())
		case err != nil:
			return nil, err
		default:
			// The secret counts, so that one sender cannot use up the ids of another.
			run := machine.RunID(request.GetTenant(), request.GetWorkflow(), "webhook", webhook.Secret, reply.GetDeliveryId())
			matches = append(matches, match{webhook, run})
		}
	}
	if len(matches) == 0 {
		t.Log.InfoContext(ctx, "a webhook was refused", "tenant", request.GetTenant(), "workflow", request.GetWorkflow(), "reasons", slices.Compact(refusals))
	}
	return matches, nil
}

// isRefusal tells the broker's verdict on a signature or its secret from a failure to get one.
func isRefusal(err error) bool {
	return status.Code(err) == codes.Unauthenticated || status.Code(err) == codes.FailedPrecondition
}

// deliver starts one run, for the first of the matches whose condition holds.
func (t *Triggers) deliver(ctx context.Context, request *privatev1.DeliverWebhookRequest, entry *workflowv1.Workflow, matches []match) (*triggerv1.Delivery, error) {
	for _, m := range matches {
		if _, err := t.Launcher.Journal.Tail(ctx, request.GetTenant(), m.run); status.Code(err) != codes.NotFound {
			return &triggerv1.Delivery{Outcome: triggerv1.DeliveryOutcome_DELIVERY_OUTCOME_REPEATED, RunId: m.run}, err
		}
	}
	input, err := t.input(request)
	if err != nil {
		return nil, err
	}
	run, reason := choose(matches, input)
	if run == "" {
		return &triggerv1.Delivery{Outcome: triggerv1.DeliveryOutcome_DELIVERY_OUTCOME_FILTERED, Reason: reason}, nil
	}
	if err := t.Room(); err != nil {
		return nil, err
	}
	err = t.start(ctx, request.GetTenant(), run, entry, auth.Webhook, input)
	if errors.Is(err, journal.ErrConflict) {
		return &triggerv1.Delivery{Outcome: triggerv1.DeliveryOutcome_DELIVERY_OUTCOME_REPEATED, RunId: run}, nil
	}
	return &triggerv1.Delivery{Outcome: triggerv1.DeliveryOutcome_DELIVERY_OUTCOME_STARTED, RunId: run}, err
}

func (t *Triggers) input(request *privatev1.DeliverWebhookRequest) (string, error) {
	text, err := plaintext.Decode(request.GetBody())
	if err != nil {
		return "", status.Errorf(codes.InvalidArgument, "the body cannot be read: %v", err)
	}
	if strings.HasPrefix(text, "payload=") {
		return "", status.Error(codes.InvalidArgument, "the body is a form; set the webhook's content type to application/json")
	}
	input, err := launch.Value("the body", &corev1.Json{Text: text}, "{}", t.Launcher.Limits)
	return input.GetText(), err
}

// choose returns the run of the first match whose condition holds, or else why none does. One that
// fails does not hold: senders mix events of many shapes, and give up on an address that refuses.
func choose(matches []match, input string) (run, reason string) {
	reason = "the trigger's `if` is false"
	variables := expr.Variables{"input": expr.FromJSON(input)}
	for _, m := range matches {
		holds, err := m.If.Holds(variables)
		if err != nil {
			reason = fmt.Sprintf("the trigger's `if` failed: %.1000s", err)
		} else if holds {
			return m.run, ""
		}
	}
	return "", reason
}
