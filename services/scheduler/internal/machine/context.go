package machine

import (
	"cmp"
	"slices"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/tokens"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

const (
	summaryCall = "summary"
	// slack is the part of the threshold down to which drop_oldest goes. Each cut costs the
	// provider's prompt cache, so it leaves room for some turns.
	slack = 0.75

	summaryTask = "Below is the earlier part of an agent's conversation, a message to a line. The agent will go on with your summary in its place. " +
		"Keep what was asked, found out, done and decided, and what is still open, with exact names, figures and paths. Answer with the summary alone."
	summaryHeading = "Earlier messages are left out. This is a summary of them:\n\n"
)

// fitContext shortens the conversation when its prompt is near the end of the model's window.
func (a *agent) fitContext(t *transition) (waits bool, _ *corev1.Error) {
	context := a.definition.Context
	if context == nil || a.turn.compacted {
		return false, nil
	}
	if a.step.call(a.callID(summaryCall)) != nil {
		return true, nil
	}
	switch cut := a.cut(a.gauge(t.State)); {
	case cut == 0:
	case context.Strategy != workflow.Summarize || a.turn.unsummarized:
		a.compact(t, cut, "")
	default:
		if t.hasSlot() {
			a.callModel(t, summaryCall, &eventv1.ModelStarted{Model: cmp.Or(t.started.GetModel(), context.Model, a.model(t.State)), Summarizes: int32(cut)})
		}
		return true, nil
	}
	return false, nil
}

// gauge estimates tokens.
type gauge struct {
	// total is the whole prompt's, and scale by how much the provider counts more than we guess.
	total, scale float64
}

func guess(messages ...*modelv1.Message) float64 {
	return float64(tokens.Estimate(&gatewayv1.Prompt{Messages: messages}))
}

func (a *agent) gauge(s *State) gauge {
	g := gauge{total: float64(tokens.Estimate(a.prompt(s))), scale: 1}
	if a.counted == nil {
		return g
	}
	newer := guess(a.messages[a.counted.GetMessages():]...)
	// Some servers count only what their cache lacked, which says nothing about the window.
	if scale := float64(a.counted.GetTokens()) / max(g.total-newer, 1); scale > 0.25 {
		// A short prompt's count is mostly the server's own additions, so it says little about more text.
		total := float64(a.counted.GetTokens()) + newer*min(scale, 4)
		return gauge{total, total / g.total}
	}
	return g
}

// cut returns the index of the first message that stays with all after it, or 0 if all do.
func (a *agent) cut(g gauge) int {
	context := a.definition.Context
	threshold := float64(context.Window) * context.Threshold
	if g.total < threshold {
		return 0
	}
	var starts []int
	for i := 0; i < len(a.messages); i = a.exchangeEnd(i) {
		starts = append(starts, i)
	}
	cut, left, userBefore := 0, g.total, false
	for n, start := range starts[:len(starts)-1] {
		spare := len(starts)-n > context.KeepLast && (context.Strategy != workflow.DropOldest || left > slack*threshold)
		switch message := a.messages[start]; {
		case a.pinned(message):
			userBefore = userBefore || message.GetRole() == modelv1.Role_ROLE_USER
		// Providers want the user to speak first.
		case spare || left >= threshold || !userBefore && message.GetRole() != modelv1.Role_ROLE_USER:
			cut = starts[n+1]
			left -= g.scale * guess(a.messages[start:cut]...)
		default:
			return cut
		}
	}
	return cut
}

// exchangeEnd returns the index after a message and the results of its tool calls, which are never parted.
func (a *agent) exchangeEnd(i int) int {
	if i+1 < len(a.messages) && a.messages[i+1].GetRole() == modelv1.Role_ROLE_TOOL {
		return i + 2
	}
	return i + 1
}

// pin is part of the fold. It keeps the task, and the latest few things that people have said of it.
func (a *agent) pin(messages ...*modelv1.Message) {
	const latest = 3
	if a.tasks = append(a.tasks, messages...); len(a.tasks) > 1+latest {
		a.tasks = slices.Delete(a.tasks, 1, len(a.tasks)-latest)
	}
}

func (a *agent) pinned(message *modelv1.Message) bool {
	return message.GetRole() == modelv1.Role_ROLE_SYSTEM || slices.Contains(a.tasks, message)
}

// compact drops what is before a cut, but for the system prompt and the task. A summary takes the
// place of the first message that goes.
func (a *agent) compact(t *transition, cut int, summary string) {
	g := a.gauge(t.State)
	compacted := &eventv1.AgentCompacted{Strategy: a.definition.Context.Strategy, TokensBefore: int64(g.total)}
	summary = strings.TrimSpace(summary)
	failed := summary == "" && compacted.GetStrategy() == workflow.Summarize
	if failed {
		compacted.Strategy = workflow.Sliding
	}
	var kept passages
	for i, message := range a.messages[:cut] {
		// An earlier summary is better than none.
		if a.pinned(message) || failed && strings.HasPrefix(textOf(message), summaryHeading) {
			kept.keep(i, i+1)
			continue
		}
		if g.total -= g.scale * guess(message); summary != "" {
			note := textMessage(modelv1.Role_ROLE_USER, summaryHeading+summary)
			kept, summary, g.total = append(kept, &eventv1.Passage{Message: note}), "", g.total+guess(note)
		}
	}
	kept.keep(cut, len(a.messages))
	compacted.Passages, compacted.TokensAfter = kept, int64(max(g.total, 0))
	a.emitCompacted(t, compacted)
}

func (a *agent) emitCompacted(t *transition, compacted *eventv1.AgentCompacted) {
	e := a.event()
	e.Payload = &eventv1.Event_AgentCompacted{AgentCompacted: compacted}
	t.emit(e)
}

func (a *agent) foldCompacted(compacted *eventv1.AgentCompacted) bool {
	var messages []*modelv1.Message
	for _, passage := range compacted.GetPassages() {
		switch start, end := int(passage.GetStart()), int(passage.GetStart()+passage.GetCount()); {
		case passage.GetMessage() != nil:
			messages = append(messages, passage.GetMessage())
		case start < 0 || end < start || end > len(a.messages):
			return false
		default:
			messages = append(messages, a.messages[start:end]...)
		}
	}
	a.messages, a.counted, a.turn.compacted = messages, nil, compacted.GetStrategy() != forPrepare && compacted.GetStrategy() != forFork
	// Where `prepare` has left no task, what it put first stands for one, and so stays.
	if spoken := withoutSystem(messages); len(spoken) > 0 && !slices.ContainsFunc(spoken, a.pinned) {
		a.tasks = []*modelv1.Message{spoken[0]}
	}
	return true
}

// summaryPrompt gives the messages before a cut as text, so that any model can take them.
func (a *agent) summaryPrompt(cut int) *gatewayv1.Prompt {
	var lines []string
	for _, message := range writtenOf(a.messages[:cut]) {
		message.Index = nil
		lines = append(lines, jsontext.Of(message))
	}
	// A token is seldom under three bytes, and the summary needs room too.
	window := a.definition.Context.Window
	transcript := shorten(strings.Join(lines, "\n"), units.Size(max(window*3*3/4, 1024)), "")
	return &gatewayv1.Prompt{
		Messages: []*modelv1.Message{textMessage(modelv1.Role_ROLE_SYSTEM, summaryTask), textMessage(modelv1.Role_ROLE_USER, transcript)},
		Options:  &gatewayv1.Options{MaxOutputTokens: new(int32(min(max(window/8, 64), 4096))), NoCache: true},
	}
}

// passages builds a rewritten conversation.
type passages []*eventv1.Passage

// keep adds some of the old messages.
func (p *passages) keep(start, end int) {
	if n := len(*p); n > 0 && (*p)[n-1].GetMessage() == nil && int((*p)[n-1].GetStart()+(*p)[n-1].GetCount()) == start {
		(*p)[n-1].Count += int32(end - start)
	} else if end > start {
		*p = append(*p, &eventv1.Passage{Start: int32(start), Count: int32(end - start)})
	}
}
