package dialect

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
)

// Answer is a completion in the shape that every dialect can carry.
type Answer struct {
	// Model is the PROVIDER/MODEL that answered.
	Model          string
	Thinking, Text string
	Calls          []*modelv1.ToolCall
	// Envelope has what the model wants back in the next turn, if anything.
	Envelope string
	Finish   modelv1.FinishReason
	Usage    *corev1.Usage
}

// NewAnswer flattens the completion of a prompt.
func NewAnswer(prompt *gatewayv1.Prompt, completion *gatewayv1.Completion) *Answer {
	message := completion.GetMessage()
	answer := &Answer{Model: message.GetModel(), Finish: completion.GetFinishReason(), Usage: completion.GetUsage()}
	var thinking, text strings.Builder
	for _, part := range message.GetParts() {
		thinking.WriteString(part.GetThinking().GetText())
		text.WriteString(part.GetText())
		if call := part.GetToolCall(); call != nil {
			answer.Calls = append(answer.Calls, call)
		}
	}
	if len(answer.Calls) > 0 {
		makeUnique(answer.Calls, prompt)
	}
	answer.Thinking, answer.Text, answer.Envelope = thinking.String(), text.String(), seal(message)
	return answer
}

// makeUnique renames the calls whose ids a provider has repeated, since clients key by them.
func makeUnique(calls []*modelv1.ToolCall, prompt *gatewayv1.Prompt) {
	used := map[string]bool{}
	for _, message := range prompt.GetMessages() {
		for _, part := range message.GetParts() {
			used[part.GetToolCall().GetId()] = true
		}
	}
	for _, call := range calls {
		for n := len(used); used[call.GetId()]; n++ {
			call.Id = fmt.Sprintf("call_%d", n)
		}
		used[call.GetId()] = true
	}
}

// Arguments returns a call's arguments as the model wrote them, even if they are no JSON.
func Arguments(call *modelv1.ToolCall) string {
	return cmp.Or(call.GetMalformedArguments(), call.GetArguments().GetText(), "{}")
}
