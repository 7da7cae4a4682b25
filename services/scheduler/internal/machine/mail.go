package machine

import (
	"cmp"
	"slices"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// letter is a message in an agent's mailbox. A mailbox has the address of an agent's name, so that it
// is there before the agent starts, or of one running agent's id.
type letter struct {
	seq int64
	// json is how the reader gets it.
	json string
}

func (s *State) foldMail(a *agent, e *eventv1.Event) {
	addresses := a.addresses(s)
	if sent := e.GetAgentMailSent(); sent != nil {
		put(&s.mail, sent.GetTo(), append(s.mail[sent.GetTo()], letter{e.GetSeq(), jsontext.Object(
			member("from", jsontext.Of(a.name)), member("from_id", jsontext.Of(addresses[len(addresses)-1])),
			member("kind", jsontext.Of(sent.GetKind())), member("body", sent.GetBody().GetText()),
		)}))
		return
	}
	for _, address := range addresses {
		s.mail[address] = slices.DeleteFunc(s.mail[address], func(l letter) bool {
			taken := slices.Contains(e.GetAgentMailRead().GetSeqs(), l.seq)
			if taken && a.step.repeatable {
				put(&a.step.read, address, append(a.step.read[address], l))
			}
			return taken
		})
		if len(s.mail[address]) == 0 {
			delete(s.mail, address)
		}
	}
}

// addresses ends with the most exact. A step may have the name of an agent, which then has that address.
func (a *agent) addresses(s *State) []string {
	if a.id == a.name || s.definition.Agent(a.id) != nil {
		return []string{a.name}
	}
	return []string{a.name, a.id}
}

// recipient returns the definition behind an address, or nil.
func (a *agent) recipient(s *State, address string) *workflow.Agent {
	if definition := s.definition.Agent(address); definition != nil {
		return definition
	}
	// An agent from another file has its relatives there.
	for kin := a; kin != nil; kin = kin.parent {
		if kin.name == address {
			return kin.definition
		} else if sub := kin.subagent(address); sub != nil {
			return sub
		}
	}
	if running := s.runningAgent(address); running != nil {
		return running.definition
	}
	return nil
}

// runningAgent returns the agent of an id, unless it has settled.
func (s *State) runningAgent(id string) *agent {
	path, _, _ := strings.Cut(id, "/")
	if st := s.open[path]; st != nil {
		if kind, ok := st.kind.(*agentStep); ok && kind.agents[id] != nil && kind.agents[id].settled == nil {
			return kind.agents[id]
		}
	}
	return nil
}

// sendMessage serves a `send_message` call.
func (a *agent) sendMessage(t *transition, open *call) {
	arguments := open.arguments()
	to, body := arguments.text("to"), cmp.Or(string(arguments["body"]), jsontext.Null)
	switch recipient := a.recipient(t.State, to); {
	case recipient == nil || recipient.Mailbox == 0:
		t.refuseCall(open, eventv1.Outcome_OUTCOME_TOOL_ERROR, "%.80q is neither the name of an agent with a mailbox, nor the id of one that is running", to)
	case units.Size(len(body)) > t.limits.ToolResult/2:
		t.refuseCall(open, eventv1.Outcome_OUTCOME_TOOL_ERROR, "a message may have %s", t.limits.ToolResult/2)
	case len(t.mail[to]) < recipient.Mailbox:
		e := a.event()
		e.Payload = &eventv1.Event_AgentMailSent{AgentMailSent: &eventv1.Mail{To: to, Kind: cmp.Or(arguments.text("kind"), "text"), Body: &corev1.Json{Text: body}}}
		t.emit(e)
		t.answerCall(open, `{"sent":true}`)
		t.stirred = true
	case !a.waitsForMail(t, open):
		t.refuseCall(open, eventv1.Outcome_OUTCOME_TOOL_ERROR, "the mailbox of %s is full: it holds %d messages", to, recipient.Mailbox)
	}
}

// readMessages serves a `read_messages` call. It takes as many as the model can be shown.
func (a *agent) readMessages(t *transition, open *call) {
	var letters []letter
	for _, address := range a.addresses(t.State) {
		letters = append(letters, t.mail[address]...)
	}
	if len(letters) == 0 && a.waitsForMail(t, open) {
		return
	}
	slices.SortFunc(letters, func(x, y letter) int { return cmp.Compare(x.seq, y.seq) })
	read, room := &eventv1.MailRead{}, t.limits.ToolResult*3/4
	var taken []string
	for _, l := range letters {
		if room -= units.Size(len(l.json)); room < 0 && len(taken) > 0 {
			break
		}
		read.Seqs, taken = append(read.Seqs, l.seq), append(taken, l.json)
	}
	if len(taken) > 0 {
		e := a.event()
		e.Payload = &eventv1.Event_AgentMailRead{AgentMailRead: read}
		t.emit(e)
		t.stirred = true
	}
	t.answerCall(open, jsontext.Object(member("messages", jsontext.Array(taken...)), member("more", jsontext.Of(len(taken) < len(letters)))))
}

// waitsForMail reports whether a call asked to wait, and still may. Each wait has an end, so that two
// agents never wait for each other for good.
func (a *agent) waitsForMail(t *transition, open *call) bool {
	return string(open.arguments()["wait"]) == "true" && !t.due(open.waitEnd(a.definition.ToolTimeout))
}

// waitOf returns what a call that the machine serves is waiting for, if that is its own to say.
func (st *agentStep) waitOf(c *call) wait {
	if c.isBuiltin(workflow.SendMessage) || c.isBuiltin(workflow.ReadMessages) {
		a := st.agentOf(c)
		return wait{kind: "mail", name: cmp.Or(c.arguments().text("to"), a.name), end: c.waitEnd(a.definition.ToolTimeout)}
	}
	return wait{}
}
