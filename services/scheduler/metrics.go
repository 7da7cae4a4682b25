package scheduler

import (
	"cmp"
	"context"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/metrics"
)

// meters count events as they are committed. One scheduler commits each, so their counts add up.
type meters struct {
	started, ended, steps, tools, commands, approvals    *metrics.Counter
	commitTime, runTime, stepTime, toolTime, commandTime *metrics.Histogram
}

func (s *service) measure() {
	r := s.Node.Metrics
	if r == nil {
		return
	}
	m := &meters{
		started:     r.Counter("runs_started_total", "Runs that have started, child runs included.", "tenant", "workflow"),
		ended:       r.Counter("runs_ended_total", "Runs that have ended.", "tenant", "workflow", "outcome"),
		steps:       r.Counter("steps_total", "Steps that have ended or were skipped.", "tenant", "workflow", "outcome"),
		tools:       r.Counter("tool_calls_total", "Attempts at tool calls that have ended.", "tenant", "tool", "outcome"),
		commands:    r.Counter("commands_total", "Attempts at commands that have ended.", "tenant", "outcome"),
		approvals:   r.Counter("approvals_total", "Approvals that have been resolved.", "tenant", "outcome"),
		commitTime:  r.Histogram("commit_duration_seconds", "How long commits took to be durable.", metrics.Quick),
		runTime:     r.Histogram("run_duration_seconds", "How long runs took, waits included.", metrics.Slow, "tenant", "workflow"),
		stepTime:    r.Histogram("step_duration_seconds", "How long steps took, waits included.", metrics.Slow, "tenant", "workflow"),
		toolTime:    r.Histogram("tool_call_duration_seconds", "How long attempts at tool calls took.", metrics.Slow, "tenant", "tool"),
		commandTime: r.Histogram("command_duration_seconds", "How long attempts at commands took.", metrics.Slow, "tenant"),
	}
	s.journal.Appended = func(events []*eventv1.Event, took time.Duration) {
		m.commitTime.Observe(took)
		for _, e := range events {
			if !e.GetInherited() {
				m.count(e)
			}
		}
	}
	r.Gauge("runs", "Runs of the whole mesh that have not ended.", func(ctx context.Context, report metrics.Report) error {
		census, err := s.index.Census(ctx)
		for _, tally := range census {
			report(float64(tally.Runs), tally.Tenant, event.Word(tally.Status))
		}
		return err
	}, "tenant", "status")
}

func (m *meters) count(e *eventv1.Event) {
	tenant, workflow := e.GetTenant(), e.GetWorkflow()
	_, outcome, _ := strings.Cut(e.GetType(), ".")
	switch e.GetPayload().(type) {
	case *eventv1.Event_RunStarted:
		m.started.Add(1, tenant, workflow)
	case *eventv1.Event_RunCompleted, *eventv1.Event_RunFailed, *eventv1.Event_RunCancelled:
		m.ended.Add(1, tenant, workflow, outcome)
		m.runTime.Observe(either(e.GetRunCompleted().GetDuration(), e.GetRunFailed().GetDuration(), e.GetRunCancelled().GetDuration()), tenant, workflow)
	case *eventv1.Event_StepSkipped:
		m.steps.Add(1, tenant, workflow, outcome)
	case *eventv1.Event_StepCompleted, *eventv1.Event_StepFailed, *eventv1.Event_StepCancelled:
		m.steps.Add(1, tenant, workflow, outcome)
		m.stepTime.Observe(either(e.GetStepCompleted().GetDuration(), e.GetStepFailed().GetDuration(), e.GetStepCancelled().GetDuration()), tenant, workflow)
	case *eventv1.Event_ToolCompleted, *eventv1.Event_ToolFailed:
		completed, failed := e.GetToolCompleted(), e.GetToolFailed()
		tool := cmp.Or(completed.GetName(), failed.GetName())
		if failed.GetOutcome() == eventv1.Outcome_OUTCOME_NOT_FOUND {
			// A model made the name up.
			tool = ""
		}
		m.tools.Add(1, tenant, tool, event.Word(cmp.Or(completed.GetOutcome(), failed.GetOutcome())))
		m.toolTime.Observe(either(completed.GetDuration(), failed.GetDuration()), tenant, tool)
	case *eventv1.Event_SandboxCommandCompleted, *eventv1.Event_SandboxCommandFailed:
		completed, failed := e.GetSandboxCommandCompleted(), e.GetSandboxCommandFailed()
		if outcome = event.Word(cmp.Or(failed.GetOutcome(), eventv1.Outcome_OUTCOME_SUCCEEDED)); completed.GetExitCode() != 0 {
			outcome = "exit_status"
		}
		m.commands.Add(1, tenant, outcome)
		m.commandTime.Observe(either(completed.GetDuration(), failed.GetDuration()), tenant)
	case *eventv1.Event_ApprovalResolved:
		m.approvals.Add(1, tenant, event.Word(e.GetApprovalResolved().GetDecision()))
	}
}

func either(durations ...*durationpb.Duration) time.Duration {
	return cmp.Or(durations...).AsDuration()
}
