package machine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// mostRepairs is how many turns an agent gets to make its output fit its schema.
const mostRepairs = 2

func outputNotice(definition *workflow.Agent) string {
	switch {
	case definition.OutputSchema != nil:
		return "Give your final answer as JSON alone, which fits this schema: " + definition.OutputSchema.Text()
	case definition.JSONOutput:
		return "Give your final answer as a JSON object alone."
	default:
		return ""
	}
}

// repaired turns a stop into a repair if the output does not fit. An agent that has reached a limit,
// or is blocked, stops with what it has.
func (a *agent) repaired(s sequel) (sequel, *corev1.Error) {
	_, misfit := a.json()
	switch {
	case misfit == nil || slices.Contains([]string{onMaxTurns, onTokens, onBlocked, onMaxIterations}, s.stop):
	case a.round.repairs >= mostRepairs:
		return s, fault.Workflow(fault.InvalidOutput, "the agent's answer does not fit its output_schema, after %d tries to repair it: %v", mostRepairs, misfit)
	default:
		s.next = &eventv1.AgentTurn{Reason: forRepair, StopReason: s.stop}
		s.request = fmt.Sprintf("That is not a valid final answer: %v\nAnswer again, with JSON alone that fits the schema.", misfit)
	}
	return s, nil
}

// json returns the agent's output as JSON, which is null when none is asked for or none fits.
func (a *agent) json() (value string, misfit error) {
	if !a.definition.JSONOutput {
		return jsontext.Null, nil
	}
	text, schema := a.text(), a.definition.OutputSchema
	if c := a.stoppingCall(); c != nil && schema.Check(c.arguments) == nil {
		return c.arguments, nil
	}
	value, err := jsonIn(text)
	switch {
	case schema == nil && err != nil:
		return jsontext.Object(member("text", jsontext.Of(text))), nil
	case schema == nil && value[0] != '{':
		return jsontext.Object(member("value", value)), nil
	case err != nil:
		return jsontext.Null, fmt.Errorf("it is not JSON (%w)", err)
	}
	if err := schema.Check(value); err != nil {
		return jsontext.Null, err
	}
	return value, nil
}

// jsonIn reads a text as JSON, or else what it has between code fences.
func jsonIn(text string) (string, error) {
	const fence = "```"
	value, err := jsontext.Compact(text)
	_, rest, fenced := strings.Cut(text, fence)
	if err == nil || !fenced {
		return value, err
	}
	if len(rest) >= 4 && strings.EqualFold(rest[:4], "json") {
		rest = rest[4:]
	}
	// A fence inside a string is no end, and a second block is no part of the first.
	for _, end := range []int{strings.LastIndex(rest, fence), strings.Index(rest, fence), len(rest)} {
		if value, err = jsontext.Compact(rest[:max(end, 0)]); err == nil {
			break
		}
	}
	return value, err
}

// text is the final answer's. An agent that stopped on a tool call has none, and gives what it said
// with that, or else its report's summary, or else the last that it said.
func (a *agent) text() string {
	if a.round.answer != "" || len(a.turn.toolCalls) == 0 {
		return cmp.Or(a.round.answer, a.turn.text)
	}
	return cmp.Or(a.turn.text, decoded[fields](cmp.Or(a.report(), a.round.last)).text("summary"), a.said)
}

// result is the output of a settled agent's step.
func (a *agent) result() string {
	value, _ := a.json()
	var changes json.RawMessage
	var commands []string
	if a.definition.Runtime != nil {
		changes, commands = json.RawMessage(cmp.Or(string(a.outside.changes), jsontext.Null)), a.commandsRun()
	}
	return jsontext.Of(struct {
		Text        string           `json:"text"`
		JSON        json.RawMessage  `json:"json"`
		ToolCalls   []toolCallRecord `json:"tool_calls"`
		Turns       int32            `json:"turns"`
		Usage       usage            `json:"usage"`
		Attachments []attachment     `json:"attachments"`
		StopReason  string           `json:"stop_reason"`
		Iterations  int32            `json:"iterations,omitempty"`
		Report      json.RawMessage  `json:"report,omitempty"`
		Changes     json.RawMessage  `json:"files_changed,omitempty"`
		Commands    []string         `json:"commands,omitzero"`
	}{
		a.text(), json.RawMessage(value), append([]toolCallRecord{}, a.records...), a.turns(), a.usage, attachmentsOf(a.attachments),
		a.settled.GetStopReason(), a.round.ended, json.RawMessage(a.round.last), changes, commands,
	})
}
