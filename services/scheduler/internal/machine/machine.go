// Package machine decides what a run does next. It is pure: it is told the time, and returns its
// work as data.
//
//	Fold(event)          the only way that state changes; evaluates nothing
//	Record(result, now)  the events that say how a call ended; likewise Signal, Decide, Cancel, …
//	Advance(now)         the events that start and end whatever can start and end
//	Pending()            the effects that the state waits for
//
// Advance looks at the state alone, so a run can go on from after any commit, in any process.
// All but Fold and Pending fold their events as they make them: a caller that fails to store those
// must drop the state, and fold a new one from the journal. An input may give events along with
// its refusal.
package machine

import (
	"fmt"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// State is one run. It is not safe for concurrent use.
type State struct {
	// Identify returns the DID of the last agent of a lineage. It is set before the state decides anything.
	Identify func(*corev1.Lineage) string
	// Redactor has the server's rules, and is set with Identify.
	Redactor *redact.Redactor
	// Place returns the broker at which a run's sandbox is to go on. It is set likewise, and does not wait.
	Place func(run string, home Home) string
	// Claim, if set, keeps a place for an attempt at a worker of its queue, and returns that worker. Given
	// none, the attempt is queued. It does not wait.
	Claim func(queue string, ticket *effectv1.Ticket) (worker string)

	definition *workflow.Workflow
	limits     config.Limits

	tenant  string
	id      string
	traceID string
	started *eventv1.RunStarted
	// redaction has the rules that the run started with, and those of the conversations that it has recalled.
	redaction *corev1.Redaction

	seq       int64
	startTime time.Time
	time      time.Time
	paused    bool
	// ending is nil until the run's outcome is decided, and final is unspecified until it has ended.
	ending *ending
	final  runv1.RunStatus
	output string
	err    *corev1.Error
	usage  usage

	main *list
	// open has the steps that have started and not ended, by path, and lists their lists, by prefix.
	open  map[string]*step
	lists map[string]*list
	// attempts has the last attempt of each call that the retry of a step could make again.
	attempts  map[string]int32
	leftovers []leftover

	mailbox  mailbox
	metadata []jsontext.Member
	slot     slot
	sandbox  sandbox
	parking  parking
	// unplaced is the call in a sandbox that the latest event started, if any.
	unplaced *call
	snapshot snapshotState
	// files are those of /mnt/files, in their order, by name and by id.
	files              []*corev1.File
	fileNames, fileIDs map[string]*corev1.File
	// catalogs has the tools of each MCP server that has listed them, and mail the agents' mailboxes.
	catalogs map[*workflow.Server][]*workflow.Tool
	mail     map[string][]letter
	// talks has, by ticket, those of the conversations whose slot the run wants or has not given back.
	conversations map[conversationID]*conversation
	talks         map[int64]*conversation

	heritage
	// resumed is the id of the agent that went on from the run's checkpoint, once one has.
	resumed string
}

// New returns the state of a run that has no events yet.
func New(definition *workflow.Workflow, limits config.Limits) *State {
	return &State{
		definition: definition, limits: limits,
		open: map[string]*step{}, lists: map[string]*list{}, attempts: map[string]int32{},
	}
}

func (s *State) redactor() *redact.Redactor {
	return s.Redactor.With(s.redaction)
}

// Start returns a new run's first event.
func (s *State) Start(tenant, id string, started *eventv1.RunStarted, now time.Time) []*eventv1.Event {
	t := s.transition(now)
	s.tenant, s.id, s.started = tenant, id, started
	s.traceID = event.TraceID(s.rootID())
	t.emit(&eventv1.Event{Payload: &eventv1.Event_RunStarted{RunStarted: started}})
	return t.events
}

// Advance returns the events that take the run as far as it can go without an effect. When that is
// too far for one commit, it stops early and sets more.
func (s *State) Advance(now time.Time) (events []*eventv1.Event, more bool) {
	t := s.transition(now)
	if !s.paused {
		t.inTimeOrder(t.advanceRun)
	}
	t.releaseIdleSlot()
	t.parkIfWaiting()
	return t.events, t.more
}

// Fold applies the run's next event. After an error the state is of no further use.
func (s *State) Fold(e *eventv1.Event) error {
	if e.GetSeq() != s.seq+1 {
		return fmt.Errorf("the event %d cannot follow the event %d", e.GetSeq(), s.seq)
	}
	if e.GetPayload() == nil {
		return fmt.Errorf("the event %d is a %q, which this build does not know; upgrade runmesh", e.GetSeq(), e.GetType())
	}
	s.seq, s.time, s.unplaced = e.GetSeq(), e.GetTime().AsTime(), nil
	if !s.foldRun(e) && !s.foldStep(e) {
		return fmt.Errorf("the event %d, a %s of the step %q, does not fit the workflow", e.GetSeq(), e.GetType(), e.GetStep())
	}
	return nil
}

// foldRun reports whether the event is one of the run as a whole.
func (s *State) foldRun(e *eventv1.Event) bool {
	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_RunStarted:
		s.tenant, s.id, s.started, s.startTime = e.GetTenant(), e.GetRunId(), payload.RunStarted, s.time
		s.redaction = s.started.GetRedaction()
		if s.addFiles(s.started.GetAttachments()); s.started.GetWorkspace() != nil {
			s.addFiles([]*corev1.File{s.started.GetWorkspace()})
		}
		s.traceID, s.sandbox.network = e.GetTraceId(), s.definition.Sandbox.Network.Within(s.ownGrant().GetScopes())
		s.sandbox.checkpoint = s.started.GetOrigin()
		s.main = s.openList("", s.definition.Steps, nil, s.runBindings())
	case *eventv1.Event_RunCompleted:
		s.final, s.output = runv1.RunStatus_RUN_STATUS_COMPLETED, payload.RunCompleted.GetOutput().GetText()
	case *eventv1.Event_RunFailed:
		s.final, s.err = runv1.RunStatus_RUN_STATUS_FAILED, payload.RunFailed.GetError()
	case *eventv1.Event_RunCancelled:
		s.final, s.err = runv1.RunStatus_RUN_STATUS_CANCELLED, s.ending.err
	case *eventv1.Event_RunEnding:
		s.foldEnding(payload.RunEnding)
	case *eventv1.Event_RunForked:
		return s.foldForked(payload.RunForked)
	case *eventv1.Event_RunPaused, *eventv1.Event_RunResumed:
		s.paused = e.GetRunPaused() != nil
	case *eventv1.Event_RunMetadata:
		s.metadata = merged(s.metadata, payload.RunMetadata.GetChanges().GetText())
	case *eventv1.Event_SignalReceived:
		s.mailbox.put(e)
	case *eventv1.Event_SignalConsumed:
		s.mailbox.take(payload.SignalConsumed.GetSignalSeq())
	case *eventv1.Event_SlotRequested, *eventv1.Event_SlotGranted, *eventv1.Event_SlotReleased:
		if named := slotOf(e); named.GetAgent() != "" {
			s.foldConversationSlot(e, named)
		} else {
			s.slot.fold(e)
		}
	case *eventv1.Event_SandboxParked:
		s.parking = parking{parked: e}
	case *eventv1.Event_SandboxSnapshotStarted:
		s.snapshot, s.sandbox.asked = snapshotStarted, true
	case *eventv1.Event_SandboxSnapshotCompleted:
		s.snapshot = snapshotStored
	case *eventv1.Event_LogWritten, *eventv1.Event_Custom, *eventv1.Event_SandboxRefused:
	default:
		return false
	}
	return true
}
