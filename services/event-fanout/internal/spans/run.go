// Package spans turns a run's events into OpenTelemetry spans. The same events always give the same
// spans, with the same ids, whoever folds them and however often.
package spans

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/node"
)

const cancelled = "cancelled"

// Options say what a run's spans have.
type Options struct {
	// Content adds what people, models and tools wrote.
	Content bool
	// Providers are those of the config, whose kinds say whose API each has.
	Providers map[string]config.Provider
	// SourceTrace is the trace of the run that this one is a fork of, if that is known.
	SourceTrace string
}

// Run has the spans of one run that have begun and not ended.
type Run struct {
	Options
	open map[key]*Span
	// taken has the ids of steps and agents so far. One that begins again, as in a retried group, needs another.
	taken map[[8]byte]bool
	// talks has what the open agents have said, by their ids.
	talks map[string]*talk
	ended []*Span
}

// key names an open span: what it is of, and which.
type key struct{ kind, name string }

var runKey = key{kind: "run"}

func stepKey(path string) key { return key{"step", path} }
func agentKey(id string) key  { return key{"agent", id} }
func callKey(id string) key   { return key{"call", id} }

// New returns a run that has had no event.
func New(options Options) *Run {
	return &Run{Options: options, open: map[key]*Span{}, taken: map[[8]byte]bool{}, talks: map[string]*talk{}}
}

// Size is about how many bytes the run holds.
func (r *Run) Size() int {
	span, talk := 2<<10, 1<<10
	if r.Content {
		span, talk = longestContent, 2*longestContent
	}
	return span*(1+len(r.open)) + talk*len(r.talks) + 24*len(r.taken)
}

// Fold takes the run's next event, already redacted, and returns the spans that it ends. They are
// complete once the rest of its commit is folded. What a fork inherits ends none: the source's trace has those.
func (r *Run) Fold(e *eventv1.Event) []*Span {
	r.ended = nil
	r.foldWait(e)
	r.foldCall(e)
	r.foldAgent(e)
	r.foldStep(e)
	r.foldRun(e)
	if e.GetInherited() {
		return nil
	}
	return r.ended
}

func (r *Run) foldRun(e *eventv1.Event) {
	switch e.GetPayload().(type) {
	case *eventv1.Event_RunStarted:
		r.start(e)
	case *eventv1.Event_RunForked:
		r.fork(e)
	case *eventv1.Event_SandboxSnapshotStarted:
		r.begin(key{kind: "snapshot"}, e, r.open[runKey], ownID(e, "snapshot"), "snapshot").Service = node.SandboxBroker
	case *eventv1.Event_SandboxSnapshotCompleted:
		r.end(key{kind: "snapshot"}, e)
	case *eventv1.Event_RunCompleted, *eventv1.Event_RunFailed, *eventv1.Event_RunCancelled:
		if s := r.end(runKey, e); s != nil {
			r.conclude(s, strings.TrimPrefix(e.GetType(), "run."), e.GetRunFailed().GetError())
			s.contained(cmp.Or(e.GetRunCompleted().GetUsage(), e.GetRunFailed().GetUsage(), e.GetRunCancelled().GetUsage()))
			r.quote(s, "runmesh.output", e.GetRunCompleted().GetOutput().GetText())
		}
		for _, left := range slices.Collect(maps.Keys(r.open)) {
			r.conclude(r.end(left, e), cancelled, nil)
		}
	}
}

func (r *Run) start(e *eventv1.Event) {
	started := e.GetRunStarted()
	s := r.begin(runKey, e, nil, r.idOf(e), "invoke_workflow "+e.GetWorkflow())
	s.set(semconv.GenAIOperationNameInvokeWorkflow, semconv.GenAIWorkflowName(e.GetWorkflow()), attribute.String("runmesh.workflow.version", started.GetVersion()),
		attribute.String("runmesh.principal", e.GetPrincipal()), attribute.String("runmesh.source.run_id", started.GetSource().GetRunId()))
	r.quote(s, "runmesh.input", started.GetInput().GetText())
	if parent := started.GetParent(); parent.GetRunId() != "" {
		caller := &eventv1.Event{RunId: parent.GetRunId(), Step: parent.GetStep(), Call: parent.GetCall()}
		// The id of an agent's call starts with the agent's own.
		if agent, _, ok := strings.Cut(parent.GetCall().GetId(), "/turn/"); ok {
			caller.Agent = agent
		}
		s.ParentSpanId = bytesOf(event.SpanID(caller))
	}
	if r.SourceTrace != "" {
		source := event.SpanID(&eventv1.Event{RunId: started.GetSource().GetRunId()})
		s.Links = []*tracepb.Span_Link{{TraceId: bytesOf(r.SourceTrace), SpanId: bytesOf(source)}}
	}
}

// fork has what was under way in the source begin now, and frees the ids of what had ended there.
func (r *Run) fork(e *eventv1.Event) {
	clear(r.taken)
	for _, s := range r.open {
		s.StartTimeUnixNano, r.taken[[8]byte(s.GetSpanId())] = timeOf(e), true
	}
}

// begin opens a span of the scheduler's, in place of any with that key.
func (r *Run) begin(k key, e *eventv1.Event, parent *Span, id []byte, name string) *Span {
	s := &Span{Service: node.Scheduler, Span: &tracepb.Span{
		TraceId: bytesOf(e.GetTraceId()), SpanId: id, Name: name, Kind: tracepb.Span_SPAN_KIND_INTERNAL, StartTimeUnixNano: timeOf(e),
	}}
	if parent != nil {
		s.ParentSpanId = parent.GetSpanId()
	}
	s.set(attribute.String("runmesh.tenant", e.GetTenant()), attribute.String("runmesh.workflow.name", e.GetWorkflow()),
		attribute.String("runmesh.run.id", e.GetRunId()), attribute.String("runmesh.step.path", e.GetStep()))
	r.open[k] = s
	return s
}

// end returns nil if no such span is open.
func (r *Run) end(k key, e *eventv1.Event) *Span {
	s := r.open[k]
	if s != nil {
		delete(r.open, k)
		s.EndTimeUnixNano, r.ended = timeOf(e), append(r.ended, s)
	}
	return s
}

// around returns the innermost of an event's agent, step and run that is open.
func (r *Run) around(e *eventv1.Event) *Span {
	return cmp.Or(r.open[agentKey(e.GetAgent())], r.open[stepKey(e.GetStep())], r.open[runKey])
}

// idOf returns the span id that an event names, unless an earlier span has it.
func (r *Run) idOf(e *eventv1.Event) []byte {
	id := bytesOf(event.SpanID(e))
	if r.taken[[8]byte(id)] {
		return ownID(e, "again")
	}
	r.taken[[8]byte(id)] = true
	return id
}

// ownID returns the id of a span that begins with an event, and that no event names.
func ownID(e *eventv1.Event, kind string) []byte {
	sum := sha256.Sum256([]byte(e.GetRunId() + "\x01" + kind + "\x01" + strconv.FormatInt(e.GetSeq(), 10)))
	return sum[:8]
}
