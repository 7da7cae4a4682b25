package dispatch

import (
	"maps"
	"strings"

	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

const traceparentHeader = "Traceparent"

// traced returns a call that tells users' code which span it works for. An HTTP tool that sets the header itself keeps its own.
func (d *Dispatcher) traced(call machine.Call) machine.Call {
	t := call.Ticket
	place := &eventv1.Event{TraceId: t.GetTraceId(), RunId: t.GetRunId(), Step: t.GetStep(), Agent: t.GetAgent(), Call: t.GetCall()}
	traceparent := event.Traceparent(place, d.Traces.Keeps(t.GetTraceId()))
	switch {
	case call.Worker != nil:
		call.Worker = new(*call.Worker)
		call.Worker.Traceparent = traceparent
	case call.HTTP != nil:
		for name := range call.HTTP.GetHeaders() {
			if strings.EqualFold(name, traceparentHeader) {
				return call
			}
		}
		headers := map[string]string{traceparentHeader: traceparent}
		maps.Copy(headers, call.HTTP.GetHeaders())
		call.HTTP = proto.CloneOf(call.HTTP)
		call.HTTP.Headers = headers
	}
	return call
}
