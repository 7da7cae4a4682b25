package machine

import (
	"slices"

	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// The purposes of errands.
const (
	forPrepare = "prepare"
	beforeTool = "before_tool"
	afterTool  = "after_tool"
	forList    = "list"
	forSave    = "save"
)

// errand is the end of a tool call that an agent made of its own accord, and not for its model.
type errand struct {
	result string
	err    *corev1.Error
}

// errand starts the latest turn's errand of an id, unless it has been, and is nil until that has ended.
func (a *agent) errand(t *transition, id, purpose string, tool *workflow.Tool, arguments string) *errand {
	if done := a.turn.errands[id]; done != nil || a.step.call(id) != nil || !t.hasSlot() {
		return done
	}
	if err := t.checkOwnScope(tool); err != nil {
		return &errand{err: err}
	}
	e := a.event()
	e.Call = t.nextAttempt(id)
	t.startTool(e, tool, &eventv1.ToolStarted{Purpose: purpose, Arguments: &corev1.Json{Text: arguments}})
	return nil
}

func (a *agent) foldErrand(s *State, e *eventv1.Event) bool {
	done, id := &errand{}, e.GetCall().GetId()
	switch completed := e.GetToolCompleted(); {
	case completed.GetOutcome() == eventv1.Outcome_OUTCOME_SUCCEEDED:
		done.result = completed.GetResult().GetText()
		a.foldCatalog(s, id, done.result)
		a.foldSaved(s, id, completed.GetAttachments())
	case completed != nil:
		done.err = s.toolError(completed)
	case e.GetToolFailed() != nil && lastFailureOf(e) != nil:
		done.err = lastFailureOf(e).GetError()
	default:
		return id != ""
	}
	put(&a.turn.errands, id, done)
	return true
}

// blame returns the errand's error with what it was for. It is nil for an errand that has not failed.
func (e *errand) blame(what string) *corev1.Error {
	if e == nil || e.err == nil {
		return nil
	}
	err := proto.CloneOf(e.err)
	err.Message = fault.Workflow("", "%s: %s", what, err.GetMessage()).GetMessage()
	return err
}

func (a *agent) errandTool(started *eventv1.ToolStarted) *workflow.Tool {
	var tools []*workflow.Tool
	switch started.GetPurpose() {
	case forSave:
		return workflow.Builtin(workflow.SaveResult)
	case forList:
		for _, grant := range a.definition.Grants {
			tools = append(tools, grant.Server.List)
		}
	case forPrepare:
		if a.definition.Prepare != nil {
			tools = append(tools, a.definition.Prepare.Tool)
		}
	default:
		for _, hook := range slices.Concat(a.definition.BeforeTool, a.definition.AfterTool) {
			tools = append(tools, hook.Tool)
		}
	}
	for _, tool := range tools {
		if tool != nil && tool.Name == started.GetName() {
			return tool
		}
	}
	return nil
}
