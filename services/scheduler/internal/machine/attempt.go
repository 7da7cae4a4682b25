package machine

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

var (
	// passingFailures is for a call that fails for a reason that may pass.
	passingFailures = workflow.Retry{Attempts: 4, Backoff: "exponential", Delay: 500 * time.Millisecond, MaxDelay: time.Minute}
	// crowded spreads out the calls that a provider's limit puts off, so that they do not all come back
	// for the same bit of room.
	crowded = workflow.Retry{Backoff: "exponential", Delay: time.Second, MaxDelay: 5 * time.Minute}
	// crashes is for a call that is cut off. Its end stops one that itself takes its service down.
	crashes = workflow.Retry{Attempts: 20, Backoff: "exponential", Delay: 100 * time.Millisecond, MaxDelay: 5 * time.Second}
)

// record emits what follows from the end of an attempt.
func (t *transition) record(c *call, result Result) {
	t.recordRefusals(c, result.Refusals)
	if t.strayed(c) && !result.Failure.GetDeferred() {
		result = Result{}
	}
	t.recordCheckpoint(c, result.Checkpoint)
	switch {
	case result.Failure != nil:
		t.attemptFailed(c, result)
	case result.CutOff():
		t.interrupted(c)
	case c.tool != nil:
		t.toolAnswered(c, result)
	default:
		c.step.kind.(caller).succeed(t, c, result)
	}
}

// attemptFailed decides whether another attempt follows, and when.
func (t *transition) attemptFailed(c *call, result Result) {
	cause := result.Failure
	failure := &eventv1.CallFailed{
		Error: cause.GetError(), Usage: result.consumed(),
		Route: result.Record.GetRoute(), Prompt: located(result.Record.GetPrompt(), c.start.GetSeq()),
	}
	passing := cause.GetTransient() && c.failures+1 < passingFailures.Attempts
	switch {
	case (passing || cause.GetDeferred()) && !overBudget(cause.GetError()):
		pause := max(passingFailures.Pause(c.failures+1, jitter(t.id, c.id(), c.failures)), cause.GetRetryAfter().AsDuration())
		if attempt := c.start.GetCall().GetAttempt(); cause.GetDeferred() {
			pause += time.Duration(float64(crowded.Pause(attempt, 0)) * jitter(t.id, c.id(), attempt))
		}
		failure.RetryTime, failure.Deferred = timestamppb.New(t.now.Add(pause)), cause.GetDeferred()
	case cause.GetError().GetCode() == string(fault.Denied) && !cause.GetToolError():
		failure.Outcome = eventv1.Outcome_OUTCOME_DENIED
	case cause.GetToolError():
		failure.Outcome = eventv1.Outcome_OUTCOME_TOOL_ERROR
	}
	t.failCall(c, failure)
}

// interrupted deals with an attempt whose outcome is not known.
func (t *transition) interrupted(c *call) {
	cause := "crash"
	if t.forking {
		cause = "fork"
	}
	failure := &eventv1.CallFailed{Error: fault.Engine(c.executor(), fault.Interrupted, "a %s cut the call off", cause)}
	if c.talks() && c.program() == nil {
		c.step.agentStep().agentOf(c).dropObserved(t)
	}
	obstacle := t.rollBack(c)
	policy := c.onInterrupt(t.reachesOut(c) || obstacle != "")
	if program := c.program(); program != nil {
		policy = program.interruptTasks(t, policy, failure.GetError())
	}
	switch {
	case policy == workflow.Fail:
	case policy == workflow.Ask:
		failure.Asking = true
	case c.interruptions+1 >= crashes.Attempts:
		failure.Error.Message = fmt.Sprintf("the call was cut off %d times, so it may itself use up the memory or the disk", crashes.Attempts)
	case c.interruptions == 0:
		failure.RetryTime = timestamppb.New(t.now)
	default:
		failure.RetryTime = timestamppb.New(t.now.Add(crashes.Pause(c.interruptions, 0)))
	}
	if t.failCall(c, failure); failure.GetAsking() {
		if obstacle != "" {
			obstacle = " Its changes to files were not undone, because " + obstacle + "."
		}
		what := "the call to " + cmp.Or(failure.GetName(), "the shell")
		if program := c.program(); program != nil {
			what = program.describeTasks()
		}
		t.ask(c.step, c.event(), &eventv1.ApprovalRequested{
			Kind: aboutInterrupted, Tool: event.Tool(c.start).GetName(), Payload: event.Tool(c.start).GetArguments(),
			Message: fmt.Sprintf("A %s cut off %s, and it is not known whether it took effect.%s Approve to make it again, or reject to fail it.",
				cause, what, obstacle),
		})
	}
}

// onInterrupt takes the nearer setting: a `tool` step's before its tool's, and a tool's before its
// agent's step's. With neither, it repeats only what leaves no trace.
func (c *call) onInterrupt(leftTrace bool) workflow.Interrupt {
	step := c.step.definition.OnInterrupt
	safe := workflow.Ask
	if !leftTrace && (c.tool == nil || repeatable(c.tool)) {
		safe = workflow.Repeat
	}
	if c.tool == nil {
		return cmp.Or(step, safe)
	}
	if c.start.GetAgent() != "" {
		return cmp.Or(c.tool.OnInterrupt, step, safe)
	}
	return cmp.Or(step, c.tool.OnInterrupt, safe)
}

func (t *transition) retryDueCalls(s *step) {
	for _, c := range s.calls {
		if c.state == queued {
			t.hasSlot() // A pause took it away.
		}
		if c.state != pausing || !t.due(c.retryTime) || !t.hasSlot() {
			continue
		}
		again := c.event()
		again.Call, again.Payload = &eventv1.Call{Id: c.id(), Attempt: c.start.GetCall().GetAttempt() + 1}, c.start.GetPayload()
		if asked := again.GetModelStarted(); asked != nil {
			// A fork may have another than the first attempt had.
			model := cmp.Or(t.started.GetModel(), asked.GetModel())
			if asked.GetSummarizes() == 0 {
				model = s.agentStep().agentOf(c).model(t.State)
			}
			again.Payload = &eventv1.Event_ModelStarted{ModelStarted: &eventv1.ModelStarted{Model: model, Summarizes: asked.GetSummarizes()}}
		}
		if earlier := event.Tool(c.start); c.tool == nil {
			t.emit(again)
		} else {
			t.startTool(again, c.tool, &eventv1.ToolStarted{Arguments: earlier.GetArguments(), Purpose: earlier.GetPurpose(), Loans: earlier.GetLoans()})
		}
	}
}
