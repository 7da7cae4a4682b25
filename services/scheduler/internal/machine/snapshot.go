package machine

import (
	"time"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/event"
)

type snapshotState int

const (
	snapshotNone snapshotState = iota
	snapshotStarted
	snapshotStored
)

const snapshotChore = "snapshot"

// awaitsSnapshot is for a run that has succeeded. It has one taken if it is to keep one.
func (t *transition) awaitsSnapshot() bool {
	wanted := t.definition.Sandbox.Snapshot
	if asked := t.started.Snapshot; asked != nil {
		wanted = *asked
	}
	if wanted && t.snapshot == snapshotNone {
		t.emit(&eventv1.Event{Payload: &eventv1.Event_SandboxSnapshotStarted{SandboxSnapshotStarted: &eventv1.SandboxSnapshot{}}})
	}
	return t.snapshot == snapshotStarted
}

func (s *State) snapshotRequest() *brokerv1.TakeSnapshotRequest {
	spec := s.sandboxSpec(&s.sandbox)
	spec.Attachments = nil
	return &brokerv1.TakeSnapshotRequest{Tenant: s.tenant, RunId: s.id, Sandbox: spec, Workflow: s.definition.Name, Version: s.started.GetVersion()}
}

// snapshotInVain reports whether an ended run may have left a snapshot although it did not complete.
func (s *State) snapshotInVain() bool {
	return s.snapshot != snapshotNone && s.final != runv1.RunStatus_RUN_STATUS_COMPLETED
}

// Snapshotted returns the events that say how the run's snapshot went. A run fails without it.
func (s *State) Snapshotted(reply *brokerv1.TakeSnapshotResponse, now time.Time) []*eventv1.Event {
	t := s.transition(now)
	switch {
	case s.snapshot != snapshotStarted || event.Final(s.final):
	case reply.GetError() != nil:
		t.endRun(reply.GetError())
	default:
		t.emit(&eventv1.Event{Payload: &eventv1.Event_SandboxSnapshotCompleted{SandboxSnapshotCompleted: &eventv1.SandboxSnapshot{Size: reply.GetSize()}}})
	}
	return t.events
}
