package cli

import (
	"context"
	"iter"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	triggerv1 "github.com/runmesh/runmesh/gen/go/runmesh/trigger/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func triggersCommand(c console) *cobra.Command {
	var workflow string
	l := listing[*triggerv1.Trigger]{
		empty: "no triggers",
		fetch: func(ctx context.Context, s server) iter.Seq2[*triggerv1.Trigger, error] {
			return s.Triggers(ctx, workflow)
		},
		reply:  func(all []*triggerv1.Trigger) proto.Message { return &triggerv1.ListTriggersResponse{Triggers: all} },
		header: []string{"WORKFLOW", "KIND", "FIRES ON", "NEXT", "LAST"},
		rows:   triggerRows,
	}
	list := l.command(c, "List the schedules and webhooks of each workflow's latest definition")
	list.Flags().StringVar(&workflow, "workflow", "", "list only the triggers of the workflow `NAME`")
	_ = list.RegisterFlagCompletionFunc("workflow", completeFromMesh(&l.place, workflowNames))
	return noun("triggers", "List schedules and webhooks", list)
}

func triggerRows(trigger *triggerv1.Trigger) [][]string {
	if hook := trigger.GetWebhook(); hook != nil {
		return [][]string{{cell(trigger.GetWorkflow()), "webhook", cell(terminal.Facts("POST "+hook.GetPath(), hook.GetSignature(), hook.GetSecret())), cell(""), cell("")}}
	}
	cron := trigger.GetCron()
	last := cron.GetLastRunId()
	if cron.GetSkipReason() != "" {
		last = "skipped: " + cron.GetSkipReason()
	}
	return [][]string{{cell(trigger.GetWorkflow()), "cron", cell(terminal.Facts(cron.GetExpression(), cron.GetTimezone())), localTime(cron.GetNextTime()), cell(last)}}
}
