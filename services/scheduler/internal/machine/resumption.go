package machine

import (
	"cmp"
	"slices"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
)

// forCheckpoint is the reason for the start and the first turn of an agent that goes on from a checkpoint.
const forCheckpoint = "checkpoint"

// Standing is an agent that is about to take a turn.
type Standing struct {
	*eventv1.AgentResumption
	Model    string
	MaxTurns int32
}

// Standing returns that of an agent, in a state that is folded up to its TurnCut.
func (s *State) Standing(id string) Standing {
	a := s.runningAgent(id)
	messages := slices.Clip(a.messages)
	for _, text := range a.steering {
		messages = append(messages, textMessage(modelv1.Role_ROLE_USER, text))
	}
	return Standing{
		AgentResumption: &eventv1.AgentResumption{Agent: a.name, Turns: max(a.round.turns-1, 0), Messages: messages},
		Model:           cmp.Or(s.started.GetModel(), a.definition.Model), MaxTurns: a.definition.MaxTurns,
	}
}

// resumes reports whether the run's checkpoint is for this agent. Each attempt of its step begins there.
func (a *agent) resumes(s *State) bool {
	return s.started.GetResumption().GetAgent() == a.name && cmp.Or(s.resumed, a.id) == a.id && s.amendment.of(a).prompt == nil
}

// resume is open for a conversation that is under way, and whose first message is the task.
func (a *agent) resume(t *transition, spawned *eventv1.AgentSpawned) {
	from := t.started.GetResumption()
	messages, amended := slices.Clip(from.GetMessages()), t.amendment.of(a)
	if amended.system != nil {
		messages = withSystem(withNotices(*amended.system, a.definition, spawned.GetAttachments()), withoutSystem(messages))
	}
	if amended.feedback != "" {
		messages = append(messages, textMessage(modelv1.Role_ROLE_USER, amended.feedback))
	}
	spawned.Reason, spawned.TaskSeq = forCheckpoint, t.seq+2+int64(len(messages)-len(withoutSystem(messages)))
	a.introduce(t, spawned, messages)
	a.startTurn(t, &eventv1.AgentTurn{Reason: forCheckpoint, Index: from.GetTurns()})
}
