package recording

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

const (
	// mostIdleRounds ends a replay that goes on by its timers alone.
	mostIdleRounds = 1_000_000
	worker         = "replay"
)

// player gives a recording's inputs to a machine: each in its order, as soon as the run can take it.
type player struct {
	state  *machine.State
	scribe *scribe
	now    time.Time
	// inputs are those that have not been given. requested has the ids of the recording's calls, and
	// awaiting has those of the inputs that are about each.
	inputs    []*entry
	requested map[string]bool
	awaiting  map[string][]*input

	// approvals has the ids of the pending ones by what asked, and talks the steps that wait for a conversation by ticket.
	approvals map[string]string
	talks     map[int64]string
	stored    map[conversation]machine.History
	seq       int64

	made     *Recording
	obstacle string
}

type conversation struct{ workflow, agent, key string }

// play returns what a definition makes of the recording's inputs. With an obstacle, that is only how far it got.
func (r *Recording) play(definition *workflow.Workflow, limits config.Limits) (made *Recording, obstacle string) {
	rules := redact.Union(r.Redact.proto(), definition.RunRedaction(nil))
	p := &player{
		state: machine.New(definition, limits), scribe: newScribe(definition, limits, rules, placeholders{}.reuse), now: r.Began,
		requested: map[string]bool{}, awaiting: map[string][]*input{}, approvals: map[string]string{}, talks: map[int64]string{},
		stored: map[conversation]machine.History{}, made: &Recording{header: r.header},
	}
	p.made.Redact, p.state.Claim = rulesOf(rules), p.claim
	for _, e := range r.entries {
		if e.input != nil {
			p.inputs = append(p.inputs, e)
			for _, id := range append(slices.Clip(e.input.Done), e.input.Answer) {
				p.awaiting[id] = append(p.awaiting[id], e.input)
			}
		} else if e.kind == ofCall {
			p.requested[e.subject] = true
		}
	}
	p.take(p.state.Start(r.Tenant, r.Run, r.started(rules), p.now), nil)
	for idle := 0; p.obstacle == "" && !event.Final(p.state.Summary().GetStatus()); {
		if !p.giveNext() {
			if idle++; idle > mostIdleRounds || !p.tick(p.now, p.needed) && !p.awaitTimer() {
				p.obstacle = cmp.Or(p.obstacle, p.stuck())
			}
		}
	}
	return p.made, p.obstacle
}

// take has the scribe tell some events, and notes what they wait for.
func (p *player) take(events []*eventv1.Event, _ error) {
	for _, e := range events {
		done, err := p.scribe.take(e)
		if err != nil {
			p.obstacle = err.Error()
			return
		} else if done != nil {
			p.made.entries = append(p.made.entries, done)
		}
		switch p.seq = e.GetSeq(); {
		case e.GetApprovalRequested() != nil:
			p.approvals[asker(e)] = e.GetApprovalRequested().GetId()
		case e.GetApprovalResolved() != nil:
			delete(p.approvals, asker(e))
		case e.GetSlotRequested().GetAgent() != "":
			p.talks[e.GetSeq()] = e.GetStep()
		}
	}
}

func (p *player) advance() {
	for more := true; more && p.obstacle == ""; {
		var events []*eventv1.Event
		events, more = p.state.Advance(p.now)
		p.take(events, nil)
	}
}

// claim has a worker take a call at once, unless it was queued when it was recorded.
func (p *player) claim(_ string, ticket *effectv1.Ticket) string {
	if next := p.awaiting[ticket.GetCall().GetId()]; len(next) > 0 && next[0].Answer != "" {
		return worker
	}
	return ""
}

// needed chooses the chores of a run that can take no input: all but those of calls that were never answered.
func (p *player) needed(chore string) bool {
	return !strings.Contains(chore, "/") || len(p.awaiting[chore]) > 0
}

// tick moves the clock, does the chores that are chosen, and reports whether anything came of it.
func (p *player) tick(to time.Time, chosen func(chore string) bool) bool {
	if to.After(p.now) {
		p.now = to
	}
	var done []string
	seq, place := p.seq, len(p.made.entries)
	for _, chore := range p.state.Pending().Chores {
		if name, do := p.plan(chore); do != nil && chosen(name) {
			done = append(done, name)
			p.take(do(), nil)
		}
	}
	if done == nil {
		p.take(p.state.Refused(p.now), nil)
	}
	if p.advance(); p.seq > seq {
		p.made.entries = slices.Insert(p.made.entries, place, tick(p.now.Sub(p.made.Began), done))
	}
	return p.seq > seq
}

// plan returns a chore's name and how it is done, unless it does not move the run.
func (p *player) plan(chore machine.Chore) (name string, do func() []*eventv1.Event) {
	slot, talk := chore.Slot, chore.Conversation
	if talk != nil && !talk.Recall {
		slot = talk.Slot
	}
	switch {
	case chore.Enqueue != nil:
		return chore.Enqueue.Ticket.GetCall().GetId(), func() []*eventv1.Event {
			events, _ := p.state.Assign(chore.Enqueue.Ticket, worker, p.now)
			return events
		}
	case slot != nil && slot.Want:
		return slotChore(p.talks[slot.Ticket], true), func() []*eventv1.Event {
			events, _ := p.state.Grant(slot.Ticket, p.now)
			return events
		}
	case slot != nil && talk != nil:
		return slotChore(p.talks[slot.Ticket], false), func() []*eventv1.Event {
			if talk.Save != nil {
				p.stored[conversation{slot.Workflow, slot.Agent, slot.Key}] = *talk.Save
			}
			return p.state.Released(slot.Ticket, p.now)
		}
	default:
		return "", nil
	}
}

// awaitTimer is for a run that can take no input. It does not let a new call time out, since nobody
// knows what would have become of it.
func (p *player) awaitTimer() bool {
	effects := p.state.Pending()
	unknown := slices.ContainsFunc(awaited(effects), func(call machine.Call) bool { return !p.requested[call.Ticket.GetCall().GetId()] })
	return !unknown && effects.Timer.After(p.now) && p.tick(effects.Timer, p.needed)
}

// awaited returns the calls of all kinds that have no result yet.
func awaited(effects machine.Effects) []machine.Call {
	calls := effects.Calls
	for _, chore := range effects.Chores {
		if chore.Child != nil && chore.Child.Cancel == nil {
			calls = append(calls, machine.Call{Ticket: chore.Child.Ticket})
		} else if chore.Enqueue != nil {
			calls = append(calls, *chore.Enqueue)
		}
	}
	return calls
}

func (p *player) stuck() string {
	if calls := awaited(p.state.Pending()); len(calls) > 0 {
		return "the recording has no answer for the call " + calls[0].Ticket.GetCall().GetId()
	}
	if waits := p.state.Summary().GetWaitingOn(); len(waits) > 0 {
		return fmt.Sprintf("the recording does not have the %s that the step %s waits for", waits[0].GetKind(), waits[0].GetStep())
	}
	return "the run does not come to an end"
}
