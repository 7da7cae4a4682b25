package triggers

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	triggerv1 "github.com/runmesh/runmesh/gen/go/runmesh/trigger/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// ListTriggers implements the TriggerService. A page's token is WORKFLOW.INDEX of its first trigger.
func (t *Triggers) ListTriggers(ctx context.Context, request *triggerv1.ListTriggersRequest) (*triggerv1.ListTriggersResponse, error) {
	from, index, _ := strings.Cut(request.GetPageToken(), ".")
	skip, err := strconv.Atoi(index)
	if request.GetPageToken() != "" && (err != nil || !topology.ValidName(from)) {
		return nil, status.Error(codes.InvalidArgument, "the page token is not one that this list gave out")
	}
	tenant := auth.Caller(ctx).Tenant
	entries, err := t.entries(ctx, tenant, request.GetWorkflow())
	if err != nil {
		return nil, err
	}
	reply, size := &triggerv1.ListTriggersResponse{}, int(min(cmp.Or(request.GetPageSize(), 100), 1000))
	for _, entry := range entries {
		// A built-in pattern has no triggers, and no registration to load them from.
		if entry.GetName() < from || strings.HasPrefix(entry.GetName(), workflow.PatternPrefix) {
			continue
		}
		s, err := t.load(ctx, name{tenant, entry.GetName()})
		if err != nil {
			return nil, err
		}
		for i, trigger := range s.triggers {
			if s.workflow == from && i < skip {
				continue
			}
			if len(reply.GetTriggers()) == size {
				reply.NextPageToken = s.workflow + "." + strconv.Itoa(i)
				return reply, nil
			}
			reply.Triggers = append(reply.Triggers, s.describe(trigger))
		}
	}
	return reply, nil
}

// entries returns one workflow, or all when none is named.
func (t *Triggers) entries(ctx context.Context, tenant, only string) ([]*workflowv1.Workflow, error) {
	if only == "" {
		return t.Launcher.Catalog.List(ctx, tenant, "")
	}
	entry, err := t.Launcher.Catalog.Resolve(ctx, tenant, only)
	return []*workflowv1.Workflow{entry}, err
}

func (s *standing) describe(trigger *workflow.Trigger) *triggerv1.Trigger {
	if webhook := trigger.Webhook; webhook != nil {
		return &triggerv1.Trigger{Workflow: s.workflow, Kind: &triggerv1.Trigger_Webhook{Webhook: &triggerv1.Webhook{
			Path: "/v1/webhooks/" + s.tenant + "/" + s.workflow, Signature: webhook.Signature, Secret: webhook.Secret,
		}}}
	}
	cron, cursor := trigger.Cron, s.cursors[trigger.Cron.ID()]
	return &triggerv1.Trigger{Workflow: s.workflow, Kind: &triggerv1.Trigger_Cron{Cron: &triggerv1.Cron{
		Expression: cron.Expression, Timezone: cron.Timezone, Overlap: cron.Overlap, NextTime: timestamppb.New(s.next(cron)),
		LastTime: cursor.GetLastTime(), SkipReason: cursor.GetSkipReason(), LastRunId: cursor.GetLastRunId(),
	}}}
}
