package recording

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// giveNext gives the run the first input that it can take, with those that came in the same commit. It
// reports whether there was one.
func (p *player) giveNext() bool {
	effects := p.state.Pending()
	calls := map[string]machine.Call{}
	for _, call := range awaited(effects) {
		if calls[call.Ticket.GetCall().GetId()] = call; call.Talks() {
			calls[cmp.Or(call.Ticket.GetAgent(), call.Ticket.GetStep())] = call
		}
	}
	for i := range p.inputs {
		first := p.inputs[i].input
		if first.Clock != nil {
			p.drop(i)
			p.tick(p.made.Began.Add(first.time()), once(first.Done))
			return true
		}
		given := false
		for ; i < len(p.inputs) && p.inputs[i].input.Clock == nil && p.inputs[i].input.At == first.At && p.give(p.inputs[i], calls, effects.Chores); given = true {
			p.drop(i)
		}
		if given {
			p.advance()
			return true
		}
	}
	return false
}

// once chooses each of some chores one time.
func once(chores []string) func(string) bool {
	left := slices.Clone(chores)
	return func(chore string) bool {
		i := slices.Index(left, chore)
		if i >= 0 {
			left[i] = ""
		}
		return i >= 0
	}
}

// drop moves the inputs before the one that goes, of which there are few, and not all that follow.
func (p *player) drop(i int) {
	in := p.inputs[i].input
	for _, id := range append(slices.Clip(in.Done), in.Answer) {
		if waiting := p.awaiting[id]; id != "" && len(waiting) > 0 {
			p.awaiting[id] = waiting[1:]
		}
	}
	copy(p.inputs[1:], p.inputs[:i])
	p.inputs = p.inputs[1:]
}

// give reports whether the run could take an input. A refusal counts as taken.
func (p *player) give(e *entry, calls map[string]machine.Call, chores []machine.Chore) bool {
	deliver := p.delivery(e.input, calls, chores)
	if deliver == nil {
		return false
	}
	if at := p.made.Began.Add(e.input.time()); at.After(p.now) {
		p.now = at
	}
	p.made.entries = append(p.made.entries, e)
	p.take(deliver())
	return true
}

// delivery returns how an input is given, or nil while nothing waits for it.
func (p *player) delivery(in *input, calls map[string]machine.Call, chores []machine.Chore) func() ([]*eventv1.Event, error) {
	switch call, id := calls[in.Answer], p.approvals[in.Decide]; {
	case in.Answer != "" && call.Ticket != nil && p.state.Awaits(call.Ticket):
		return func() ([]*eventv1.Event, error) { return p.state.Record(p.result(in, call), p.now), nil }
	case calls[in.Remark].Talks():
		said := &brokerv1.ConverseResponse{Number: p.seq, Line: string(in.Data), Checkpoint: p.checkpoint(), Usage: in.Usage.proto()}
		return func() ([]*eventv1.Event, error) {
			return p.state.Hear(&machine.Remark{Ticket: calls[in.Remark].Ticket, ConverseResponse: said}, p.now), nil
		}
	case id != "":
		decision := eventv1.Decision(eventv1.Decision_value["DECISION_"+strings.ToUpper(in.Decision)])
		return func() ([]*eventv1.Event, error) {
			return p.state.Decide(&eventv1.ApprovalResolved{Id: id, Decision: decision, Approver: in.By, Comment: in.Comment, Data: value(in.Data)}, p.now)
		}
	case in.Recall != "":
		return p.recall(in, chores)
	case in.Steer != "":
		return func() ([]*eventv1.Event, error) {
			return p.state.Steer(in.Steer, &eventv1.AgentSteered{Text: in.Comment}, p.now)
		}
	case in.Signal != "":
		payload := cmp.Or(value(in.Data), &corev1.Json{Text: jsontext.Null})
		return func() ([]*eventv1.Event, error) {
			return p.state.Signal(&eventv1.SignalReceived{Event: in.Signal, Payload: payload}, p.now)
		}
	case in.Control == "cancel":
		return func() ([]*eventv1.Event, error) {
			return p.state.Cancel(&eventv1.Cancellation{Reason: in.Comment, Force: in.Force}, p.now), nil
		}
	case in.Control != "":
		return func() ([]*eventv1.Event, error) { return p.state.Hold(in.Control == "pause", "", p.now) }
	default:
		return nil
	}
}

func (p *player) result(in *input, call machine.Call) machine.Result {
	result := in.result(call)
	if !result.CutOff() {
		result.Checkpoint = p.checkpoint()
	}
	return result
}

// checkpoint makes one up, so that a sandbox can be copied and rolled back as a real one is.
func (p *player) checkpoint() *eventv1.SandboxCheckpoint {
	return &eventv1.SandboxCheckpoint{Id: strconv.FormatInt(p.seq, 10), TakeTime: timestamppb.New(p.made.Began.Add(time.Duration(p.seq)))}
}

func (p *player) recall(in *input, chores []machine.Chore) func() ([]*eventv1.Event, error) {
	for _, chore := range chores {
		if talk := chore.Conversation; talk != nil && talk.Recall && p.talks[talk.Slot.Ticket] == in.Recall {
			history, name := machine.History{Messages: each(in.Messages, message.proto)}, conversation{talk.Slot.Workflow, talk.Slot.Agent, talk.Slot.Key}
			if in.Unchanged {
				history = p.stored[name]
			}
			p.stored[name] = history
			return func() ([]*eventv1.Event, error) { return p.state.Recall(talk.Slot.Ticket, history, p.now), nil }
		}
	}
	return nil
}
