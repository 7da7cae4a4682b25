package machine

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/event"
)

// mostWaits keeps a summary's size apart from the width of a run.
const mostWaits = 20

// Started returns the run's first event, which nobody may change.
func (s *State) Started() *eventv1.RunStarted {
	return s.started
}

// Summary returns the run without its input, attachments and output.
func (s *State) Summary() *runv1.Run {
	run := &runv1.Run{
		Id: s.id, Workflow: s.definition.Name, Version: s.started.GetVersion(), Digest: s.started.GetDigest(),
		Status: runv1.RunStatus_RUN_STATUS_RUNNING, Error: s.err, Usage: s.usage.proto(), LastSeq: s.seq,
		CreateTime: timestamppb.New(s.startTime), UpdateTime: timestamppb.New(s.time),
		ParentRunId: s.started.GetParent().GetRunId(), RootRunId: s.started.GetParent().GetRootRunId(),
		Principal: s.started.GetPrincipal(), Redaction: s.redaction, Source: s.started.GetSource(),
	}
	if s.metadata != nil {
		run.Metadata = &corev1.Json{Text: jsontext.Object(s.metadata...)}
	}
	if event.Final(s.final) {
		run.Status, run.EndTime = s.final, run.GetUpdateTime()
		return run
	}
	for w := range s.waits() {
		if w.kind != "timer" || w.end.After(s.time) {
			run.WaitingOn = append(run.WaitingOn, &runv1.Wait{Kind: w.kind, Step: w.step, Name: w.name, EndTime: optionalTime(w.end)})
		}
		if len(run.GetWaitingOn()) == mostWaits {
			break
		}
	}
	switch {
	case s.paused:
		run.Status = runv1.RunStatus_RUN_STATUS_PAUSED
	case !s.main.begun && s.ending == nil:
		run.Status = runv1.RunStatus_RUN_STATUS_PENDING
	case len(run.GetWaitingOn()) > 0 && !s.anyCall((*call).busy):
		run.Status = runv1.RunStatus_RUN_STATUS_WAITING
	}
	return run
}

func optionalTime(at time.Time) *timestamppb.Timestamp {
	if at.IsZero() {
		return nil
	}
	return timestamppb.New(at)
}

// wait is something other than a call in flight that will move a run.
type wait struct {
	kind, step, name string
	// end is when it ends by itself, if it does.
	end time.Time
}

// waiter is a kind of step that has a wait of its own. Its kind is empty while it does not.
type waiter interface {
	wait() wait
}

func (s *State) waits() iter.Seq[wait] {
	return func(yield func(wait) bool) {
		if s.slot.state == slotRequested && !yield(wait{kind: "limit", name: s.slot.key}) {
			return
		}
		for _, st := range s.openSteps() {
			for _, w := range s.waitsOf(st) {
				if w.step = st.path; w.kind != "" && !yield(w) {
					return
				}
			}
		}
	}
}

func (s *State) waitsOf(st *step) []wait {
	if st.kind == nil {
		return []wait{{kind: "timer", end: st.retryTime}}
	}
	var waits []wait
	if own, ok := st.kind.(waiter); ok {
		waits = append(waits, own.wait())
	}
	for _, asked := range st.approvals {
		w := wait{kind: "approval", name: asked.GetApprovalRequested().GetId()}
		if end := asked.GetApprovalRequested().GetExpireTime(); end != nil {
			w.end = end.AsTime()
		}
		waits = append(waits, w)
	}
	for _, c := range st.calls {
		switch {
		case c.local():
			waits = append(waits, st.kind.(*agentStep).waitOf(c))
		case c.state == queued:
			waits = append(waits, wait{kind: "worker", name: c.tool.Queue, end: st.deadline()})
		case c.state == inFlight && c.child() != "":
			waits = append(waits, wait{kind: "child", name: c.child(), end: st.deadline()})
		case c.state != pausing || s.slot.state == slotRequested:
		case c.deferred:
			waits = append(waits, wait{kind: "limit", name: c.start.GetModelStarted().GetModel(), end: c.retryTime})
		default:
			waits = append(waits, wait{kind: "timer", end: c.retryTime})
		}
	}
	return waits
}

// openSteps returns the open steps in the order that they started.
func (s *State) openSteps() []*step {
	return slices.SortedFunc(maps.Values(s.open), func(a, b *step) int { return cmp.Compare(a.startSeq, b.startSeq) })
}

func (s *State) anyCall(test func(*call) bool) bool {
	for _, st := range s.open {
		if slices.ContainsFunc(st.calls, test) {
			return true
		}
	}
	return false
}
