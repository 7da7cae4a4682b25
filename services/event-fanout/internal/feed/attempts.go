package feed

import (
	"strings"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/delta"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/redact"
)

type attemptID struct {
	call    string
	attempt int32
}

func attemptOf(e *eventv1.Event) attemptID {
	return attemptID{e.GetCall().GetId(), e.GetCall().GetAttempt()}
}

// attempt is what one watcher has had of an attempt's deltas.
type attempt struct {
	delta.Receiver
	sieve redact.Sieve
}

// attempts holds those that have started and not ended, the only ones whose deltas may be sent.
type attempts map[attemptID]*attempt

// observe takes a run's events in order. It reports whether e fails an attempt of which deltas
// were sent. It goes by the type, since a reference may have taken the payload's place.
func (a attempts) observe(e *eventv1.Event) (voidsDeltas bool) {
	if e.GetCall() == nil {
		return false
	}
	id, failed := attemptOf(e), strings.HasSuffix(e.GetType(), "failed")
	switch {
	case strings.HasSuffix(e.GetType(), "started"):
		a[id] = &attempt{}
	case failed || strings.HasSuffix(e.GetType(), "completed"):
		voidsDeltas = failed && a[id] != nil && a[id].Begun()
		delete(a, id)
	}
	return voidsDeltas
}

func (a attempts) behind() bool {
	for _, receiver := range a {
		if receiver.Behind() {
			return true
		}
	}
	return false
}

// resetFor returns the delta.reset that goes before an event which voids its attempt's deltas.
func resetFor(e *eventv1.Event) *eventv1.Event {
	reset := &eventv1.Event{
		RunId: e.GetRunId(), Tenant: e.GetTenant(), Workflow: e.GetWorkflow(),
		Step: e.GetStep(), Agent: e.GetAgent(), Call: e.GetCall(), Time: e.GetTime(),
		Principal: e.GetPrincipal(), TraceId: e.GetTraceId(), SpanId: e.GetSpanId(),
		Payload: &eventv1.Event_DeltaReset{DeltaReset: &eventv1.ResetDelta{}},
	}
	reset.Type = event.TypeOf(reset)
	return reset
}
