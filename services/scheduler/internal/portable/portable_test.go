package portable_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/portable"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

func said(role modelv1.Role, part *modelv1.Part) *modelv1.Message {
	return &modelv1.Message{Role: role, Parts: []*modelv1.Part{part}}
}

var (
	task   = said(modelv1.Role_ROLE_USER, &modelv1.Part{Content: &modelv1.Part_Text{Text: "Pay <b>é</b>."}})
	call   = said(modelv1.Role_ROLE_ASSISTANT, &modelv1.Part{Content: &modelv1.Part_ToolCall{ToolCall: &modelv1.ToolCall{Name: "pay", Arguments: &corev1.Json{Text: `{"card":"4242"}`}}}})
	result = said(modelv1.Role_ROLE_TOOL, &modelv1.Part{Content: &modelv1.Part_ToolResult{ToolResult: &modelv1.ToolResult{Name: "pay", Text: "paid in full"}}})
)

func write(t *testing.T, turns int32, rules *corev1.Redaction, messages ...*modelv1.Message) string {
	standing := machine.Standing{AgentResumption: &eventv1.AgentResumption{Agent: "clerk", Turns: turns, Messages: messages}, Model: "m", MaxTurns: 3}
	text, err := portable.Write(standing, "a", redact.New(rules))
	require.NoError(t, err)
	return text
}

func resume(t *testing.T, text, agents, assigned string) (*eventv1.AgentResumption, error) {
	definition, err := workflow.Parse("name: w\nagents: {"+agents+"}\nsteps: [{id: a, prompt: Go., agent: "+assigned+"}]", config.Default().Limits, nil)
	require.NoError(t, err)
	return portable.Resume(text, definition, &eventv1.RunStarted{}, config.Default().Limits)
}

const clerk = "clerk: {model: m, max_turns: 3}"

func TestAFileThatAFormatterHasRewrittenIsWhole(t *testing.T) {
	var value any
	require.NoError(t, json.Unmarshal([]byte(write(t, 1, nil, task, call, result)), &value))
	sorted, err := json.MarshalIndent(value, "\r", "\t")
	require.NoError(t, err)
	got, err := resume(t, "\ufeff"+string(sorted), clerk, "clerk")
	require.NoError(t, err)
	assert.True(t, proto.Equal(&eventv1.AgentResumption{Agent: "clerk", Turns: 1, Messages: []*modelv1.Message{task, call, result}}, got))
}

func TestEachMismatchIsNamed(t *testing.T) {
	text := write(t, 1, nil, task)
	_, err := resume(t, strings.NewReplacer(".v1", ".v9", "Pay", "Keep").Replace(text), "cashier: {model: other, max_turns: 4}", "cashier")
	assert.Regexp(t, `schema is .*v9.*; it is damaged.*; it is of the agent "clerk".*; its model is "m".*; its budget of turns is 3.* is 4$`, err)
	_, err = resume(t, text, clerk+", other: {model: m}", "other")
	assert.ErrorContains(t, err, "no step of the workflow gives the agent clerk a task")
	_, err = resume(t, text, clerk+", other: {model: m}", `"${{ input.who }}"`)
	assert.NoError(t, err)
	for want, text := range map[string]string{
		"none remains":               write(t, 3, nil, task),
		"damaged: it cannot be read": text[:len(text)/2],
		"calls that have no results": write(t, 1, nil, task, call),
		"one result for each call":   write(t, 1, nil, task, result),
	} {
		_, err := resume(t, text, clerk, "clerk")
		assert.ErrorContains(t, err, want)
	}
}

func TestAFileHidesWhatTheRunsEventsDo(t *testing.T) {
	text := write(t, 1, &corev1.Redaction{Keys: []string{"card"}, Events: []string{"tool.*"}}, task, call, result)
	assert.NotRegexp(t, "4242|in full", text)
	assert.Contains(t, text, `"redacted": true`)
}
