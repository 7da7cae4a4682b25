package machine

import (
	"cmp"
	"slices"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// metadataLimit bounds a run's metadata, which every listing of the run carries.
const metadataLimit = 64 * units.KiB

// instantStep is a `set`, `emit`, `log`, `metadata` or `fail` step, which ends as soon as it starts.
type instantStep struct {
	plainStep
}

func (s instantStep) advance(t *transition) {
	output, e, variables := jsontext.Null, &eventv1.Event{Step: s.path}, s.variables()
	var value string
	var err error
	var failure *corev1.Error
	switch action := s.definition.Action.(type) {
	case *workflow.Set:
		output, err = action.Value.JSON(variables)
	case *workflow.Emit:
		value, err = action.Payload.JSON(variables)
		e.Payload = &eventv1.Event_Custom{Custom: &eventv1.Custom{Name: action.Name, Payload: &corev1.Json{Text: value}}}
	case *workflow.Log:
		value, err = action.Text.Text(variables)
		e.Payload = &eventv1.Event_LogWritten{LogWritten: &eventv1.LogWritten{Level: action.Level, Text: value}}
	case *workflow.Metadata:
		if value, err = action.Changes.JSON(variables); err == nil {
			failure = t.checkMetadata(value)
		}
		e.Payload = &eventv1.Event_RunMetadata{RunMetadata: &eventv1.RunMetadata{Changes: &corev1.Json{Text: value}}}
	case *workflow.Raise:
		value, err = action.Message.Text(variables)
		failure = fault.Workflow(fault.Failed, "%s", value)
	}
	if failure = cmp.Or(t.expressionError(err), failure); failure != nil {
		t.failStep(s.step, failure)
		return
	}
	if e.GetPayload() != nil {
		t.emit(e)
	}
	t.completeStep(s.step, output)
}

func (t *transition) checkMetadata(changes string) *corev1.Error {
	if !strings.HasPrefix(changes, "{") {
		return fault.Workflow(fault.Expression, "metadata must be an object, not %.80s", changes)
	}
	if units.Size(len(changes)) > metadataLimit || units.Size(len(jsontext.Object(merged(t.metadata, changes)...))) > metadataLimit {
		return fault.Workflow(fault.TooLarge, "the run's metadata would be over the limit of %s", metadataLimit)
	}
	return nil
}

// merged returns metadata, never nil, with an object's changes made. Null removes a key.
func merged(metadata []jsontext.Member, changes string) []jsontext.Member {
	metadata = append([]jsontext.Member{}, metadata...)
	members, _ := jsontext.Members(changes)
	for _, change := range members {
		metadata = slices.DeleteFunc(metadata, func(m jsontext.Member) bool { return m.Key == change.Key })
		if change.Value != jsontext.Null {
			metadata = append(metadata, change)
		}
	}
	return metadata
}
