package machine

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// changes is what `prepare` gives. What is missing or null stays as it is.
type changes struct {
	Model    string           `json:"model"`
	System   *string          `json:"system"`
	Tools    *[]string        `json:"tools"`
	Messages *json.RawMessage `json:"messages"`
}

// prepare lets the agent's `prepare` set up the latest turn.
func (a *agent) prepare(t *transition) (waits bool, failure *corev1.Error) {
	prepare := a.definition.Prepare
	if prepare == nil || a.turn.prepared != nil {
		return false, nil
	}
	if prepare.Tool == nil {
		value, err := prepare.Changes.JSON(a.variables(a.previous, a.turn.index))
		if err == nil {
			err = a.change(t, value)
		}
		if err != nil {
			return false, t.expressionError(fmt.Errorf("prepare: %w", err))
		}
		return false, nil
	}
	done := a.errand(t, a.callID(forPrepare), forPrepare, prepare.Tool, jsontext.Object())
	if done == nil || done.err != nil {
		return done == nil, done.blame("prepare")
	}
	if err := a.change(t, done.result); err != nil {
		return false, fault.Workflow(fault.ToolFailed, "prepare: the result of %s: %v", prepare.Tool.Name, err)
	}
	return false, nil
}

func (a *agent) change(t *transition, value string) error {
	wanted, err := decodeExactly[changes](value)
	if err != nil {
		return fmt.Errorf("expected some of {model, system, tools, messages}: %w", err)
	}
	if wanted.Messages != nil {
		if err := a.rewrite(t, string(*wanted.Messages)); err != nil {
			return fmt.Errorf("messages: %w", err)
		}
	}
	prepared, e := &eventv1.AgentPrepared{Model: wanted.Model, System: wanted.System}, a.event()
	if wanted.Tools != nil {
		known := namesOf(a.tools(t.State))
		for _, name := range *wanted.Tools {
			if !strings.Contains(name, "*") && !slices.Contains(known, name) {
				return fmt.Errorf("tools: the agent has no tool %.80q; %s", name, yamldoc.Hint(name, known))
			}
		}
		prepared.Narrowed, prepared.Tools = true, *wanted.Tools
	}
	e.Payload = &eventv1.Event_AgentPrepared{AgentPrepared: prepared}
	t.emit(e)
	return nil
}

// rewrite makes some messages the conversation. Those that it has already are not stored again, and
// each brings its tool calls and their results along.
func (a *agent) rewrite(t *transition, list string) error {
	written, err := readMessages(list, a.messages)
	if err != nil {
		return err
	}
	var passages passages
	first, answered := len(a.messages)-len(withoutSystem(a.messages)), false
	passages.keep(0, first)
	for _, message := range written {
		if i := message.Index; i != nil {
			passages.keep(*i, a.exchangeEnd(*i))
			answered = a.exchangeEnd(*i) > *i+1
		} else {
			passages, answered = append(passages, &eventv1.Passage{Message: message.proto()}), false
		}
	}
	opens := written[0].Role == "user" || written[0].Index != nil && *written[0].Index == first
	if !opens || written[len(written)-1].Role != "user" && !answered {
		return errors.New("the first one must be the user's, and the last the user's or one with tool calls")
	}
	onlyAdds := int(passages[0].GetCount()) == len(a.messages) && !slices.ContainsFunc(passages[1:], func(p *eventv1.Passage) bool { return p.GetMessage() == nil })
	if !onlyAdds {
		a.emitCompacted(t, &eventv1.AgentCompacted{Strategy: forPrepare, Passages: passages})
		return nil
	}
	for _, passage := range passages[1:] {
		a.say(t, passage.GetMessage())
	}
	return nil
}
