package adapt_test

import (
	"testing"

	"google.golang.org/protobuf/proto"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

func by(model string, parts ...*modelv1.Part) *modelv1.Message {
	message := pt.Assistant(parts...)
	message.Model = model
	return message
}

func TestThinkingGoesOnlyToTheModelThatWroteIt(t *testing.T) {
	signed := func() *modelv1.Part { return pt.Thinking(&modelv1.Thinking{Text: "Hm.", Signature: "c2ln"}) }
	prompt := ask(by("p/a", signed(), pt.Text("one")), by("p/b", signed(), pt.Text("two")))
	before := proto.Clone(prompt)

	pt.AssertEqual(t, ask(by("p/a", signed(), pt.Text("one")), by("p/b", pt.Text("two"))), fit(t, "p/a", prompt).Prompt)
	pt.AssertEqual(t, ask(by("p/a", pt.Text("one")), by("p/b", pt.Text("two"))), fit(t, "q/a", prompt).Prompt)
	pt.AssertEqual(t, before, prompt)
}

func TestCallsGetIDsThatEveryProviderAccepts(t *testing.T) {
	turns := func(ids ...[]string) []*modelv1.Message {
		var messages []*modelv1.Message
		for _, turn := range ids {
			var calls []*modelv1.Part
			var results []*modelv1.ToolResult
			for _, id := range turn {
				calls, results = append(calls, pt.Call(id, "post", "{}")), append(results, &modelv1.ToolResult{CallId: id})
			}
			messages = append(messages, by("p/a", calls...), pt.Results(results...))
		}
		return messages
	}
	history := turns([]string{"x", "x", "post:0"}, []string{"x", "call_1"})
	for model, want := range map[string][]*modelv1.Message{
		"p/a": turns([]string{"x", "call_1", "post:0"}, []string{"call_3", "call_4"}),
		"q/b": turns([]string{"x", "call_1", "call_2"}, []string{"call_3", "call_4"}),
	} {
		// A longer conversation starts with the same messages as a shorter one.
		for length := 1; length <= len(history); length++ {
			pt.AssertEqual(t, ask(want[:length]...), fit(t, model, ask(history[:length]...)).Prompt)
		}
	}
}

func TestWhatAProviderAttachedGoesOnlyToItsModel(t *testing.T) {
	attached := func(part *modelv1.Part) *modelv1.Part {
		part.Opaque = "c2ln"
		return part
	}
	prompt := ask(by("p/a", attached(pt.Text("one")), attached(pt.Call("a", "post", "{}")), attached(pt.Text(""))))
	pt.AssertEqual(t, prompt, fit(t, "p/a", prompt).Prompt)
	pt.AssertEqual(t, ask(by("p/a", pt.Text("one"), pt.Call("a", "post", "{}"))), fit(t, "p/b", prompt).Prompt)
}
