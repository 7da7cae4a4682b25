package machine

import (
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// versions folds a history under the definition that made it and under a fork's, and finds where the
// fork's would not have made it. A step that is still open may differ, since that is how one is mended.
type versions struct {
	old *State
	// changed has what differs in each open step, by path.
	changed map[string]string
	// stale has the attempts that would have begun otherwise, such as a map with other items, by the numbers of their events.
	stale map[int64]bool
}

func (v *versions) fold(s *State, e *eventv1.Event) error {
	path := e.GetStep()
	if was := v.old.readyStep(path); was != nil {
		is := s.readyStep(path)
		switch delete(v.changed, path); {
		case is == nil:
			return otherStep(path, "it is gone, or it follows a step that did not run")
		case is.Kind != was.Kind:
			return otherStep(path, "it is of another kind")
		case is.Fingerprint != was.Fingerprint && is.Kind == "branch":
			return otherStep(path, "it has other cases")
		case is.Fingerprint != was.Fingerprint:
			v.changed[path] = "it is written differently"
		}
	}
	if was, is := v.old.open[path], s.open[path]; e.GetStepCompleted() != nil && len(was.lists) == 0 && len(is.lists) > 0 {
		return otherStep(path, "it has more steps")
	}
	if err := v.old.Fold(e); err != nil {
		return err
	}
	if s.Fold(e) != nil {
		return otherStep(path, "what it did does not fit it")
	}
	v.compare(s, e)
	if how := v.changed[path]; how != "" && s.open[path] == nil {
		return otherStep(path, how)
	}
	return nil
}

// compare notes a difference in the agent or the tool that an event starts.
func (v *versions) compare(s *State, e *eventv1.Event) {
	path := e.GetStep()
	switch was, is := v.old.open[path], s.open[path]; {
	case e.GetStepStarted().GetInput() != nil && v.changed[path] != "":
		v.stale[e.GetSeq()] = !s.beginsAlike(is, e)
	case e.GetAgentSpawned() != nil:
		if was.agents()[e.GetAgent()].definition.Fingerprint != is.agents()[e.GetAgent()].definition.Fingerprint {
			v.changed[path] = "its agent " + e.GetAgentSpawned().GetName() + " is written differently"
		}
	case event.Tool(e) != nil:
		if id := e.GetCall().GetId(); v.old.essence(was.call(id).tool) != s.essence(is.call(id).tool) {
			v.changed[path] = "it called " + event.Tool(e).GetName() + ", which has changed"
		}
	}
}

// beginsAlike reports whether a step's expressions give what an event says that they did.
func (s *State) beginsAlike(st *step, started *eventv1.Event) bool {
	input, err := newKind(st).prepare(s.transition(s.time), st.variables())
	return err == nil && input == started.GetStepStarted().GetInput().GetText()
}

// checkOpen refuses a change that comes too late for a step which is to go on, and is not to start again.
func (v *versions) checkOpen(s *State, retry bool) error {
	for _, st := range s.openSteps() {
		agents := st.agentStep()
		if st.kind != nil && v.stale[st.attemptSeq] && (!retry || !st.failing()) || agents != nil && agents.lead != nil && agents.lead.definition == nil {
			return otherStep(st.path, "it had begun with other items, another agent or another wait")
		}
	}
	return v.checkCalls(s)
}

// toolEssence has the digest of the definition too, if the tool starts a child run.
type toolEssence struct {
	workflow.Fingerprint
	child string
}

func (s *State) essence(tool *workflow.Tool) toolEssence {
	if tool == nil {
		return toolEssence{}
	}
	return toolEssence{tool.Fingerprint, s.started.GetPins()[tool.Workflow]}
}

// checkCalls refuses a definition that cannot make a call which is open.
func (v *versions) checkCalls(s *State) error {
	for _, st := range v.old.openSteps() {
		for _, c := range st.calls {
			if c.tool != nil && s.open[st.path].call(c.id()).tool == nil {
				return otherStep(st.path, "it was calling "+c.tool.Name+", which is gone")
			}
		}
	}
	return nil
}

func otherStep(path, how string) error {
	return refuse(TooLate, "the step %s came earlier, and differs in that definition: %s; fork at that step or before it", path, how)
}
