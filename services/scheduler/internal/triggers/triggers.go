// Package triggers starts the runs that schedules and webhooks ask for.
//
// A workflow's triggers are those of its latest definition. A run's id is derived from the
// occurrence or the delivery, so the journal's fence lets only one start of it through.
package triggers

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	privatev1 "github.com/runmesh/runmesh/gen/go/runmesh/private/trigger/v1"
	triggerv1 "github.com/runmesh/runmesh/gen/go/runmesh/trigger/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/launch"
)

// Config is what triggers work with.
type Config struct {
	Launcher *launch.Launcher
	// Custody checks signatures, and its calls carry Token.
	Custody brokerv1.CustodyServiceClient
	Token   string
	// Room refuses when no run may start.
	Room func() error
	Now  func() time.Time
	Log  *slog.Logger
}

// Triggers is the TriggerService and the WebhookService, and fires cron triggers. Any number of
// schedulers may each have one.
type Triggers struct {
	triggerv1.UnimplementedTriggerServiceServer
	privatev1.UnimplementedWebhookServiceServer
	Config

	workflows, cursors jetstream.KeyValue
}

// Open binds to the stores of definitions and cursors.
func Open(ctx context.Context, js jetstream.JetStream, config Config) (*Triggers, error) {
	workflows, err := js.KeyValue(ctx, topology.WorkflowsBucket)
	if err != nil {
		return nil, fmt.Errorf("opening the workflows: %w", err)
	}
	cursors, err := js.KeyValue(ctx, topology.TriggersBucket)
	if err != nil {
		return nil, fmt.Errorf("opening the triggers: %w", err)
	}
	return &Triggers{Config: config, workflows: workflows, cursors: cursors}, nil
}

// start runs the very definition whose trigger fired, even if another has been registered since.
func (t *Triggers) start(ctx context.Context, tenant, id string, entry *workflowv1.Workflow, principal, input string) error {
	started := &eventv1.RunStarted{Input: &corev1.Json{Text: input}, Principal: principal}
	_, err := t.Launcher.Start(ctx, launch.Request{Tenant: tenant, ID: id, Ref: entry.GetName() + "@" + entry.GetDigest(), Started: started})
	return err
}
