package openai_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/model-gateway/internal/openai"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

const usage = `{"prompt_tokens":100,"completion_tokens":7,"total_tokens":107,"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":30}}`

var reasons = map[modelv1.FinishReason]string{pt.End: "stop", pt.ToolCalls: "tool_calls", pt.Length: "length", pt.Refusal: "content_filter"}

var format = pt.Format{
	New: openai.New,
	Stream: func(turn pt.Turn) (content, finish, end []string) {
		data := []string{chunk(`{"role":"assistant","content":"","refusal":null}`)}
		end = pt.Events("[DONE]")
		switch counted := `{"choices":[],"usage":` + usage + `}`; turn.Usage {
		case pt.UsageFirst:
			data = append([]string{counted}, data...)
		case pt.UsageLast:
			end = pt.Events(counted, "[DONE]")
		}
		for _, piece := range turn.Thinking {
			data = append(data, chunk(`{"content":null,"reasoning_content":`+jsontext.Of(piece)+`}`))
		}
		if turn.Opaque != "" {
			data = append(data, chunk(`{"reasoning_details":[{"type":"reasoning.encrypted","data":`+jsontext.Of(turn.Opaque)+`}]}`))
		}
		for _, piece := range turn.Text {
			data = append(data, chunk(`{"content":`+jsontext.Of(piece)+`}`))
		}
		for i, call := range turn.Calls {
			data = append(data, fragment(i, call.ID, call.Name, ""))
			for _, piece := range call.Arguments {
				data = append(data, fragment(i, "", "", piece))
			}
		}
		return pt.Events(data...), pt.Events(finished(reasons[turn.Reason])), end
	},
	Whole: func(turn pt.Turn) string {
		var calls []string
		for _, call := range turn.Calls {
			calls = append(calls, fmt.Sprintf(`{"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}`, call.ID, call.Name, strings.Join(call.Arguments, "")))
		}
		return fmt.Sprintf(`{"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":%q,"tool_calls":%s},"finish_reason":%q}],"usage":%s}`,
			strings.Join(turn.Text, ""), jsontext.Array(calls...), reasons[turn.Reason], usage)
	},
	Error: func(kind, message string) string {
		return fmt.Sprintf(`{"error":{"message":%q,"type":%q,"param":null,"code":null}}`, message, kind)
	},
}

func chunk(delta string) string {
	return `{"object":"chat.completion.chunk","choices":[{"index":0,"delta":` + delta + `,"finish_reason":null}],"usage":null}`
}

func finished(reason string) string {
	return `{"choices":[{"index":0,"delta":{},"finish_reason":"` + reason + `"}]}`
}

// noIndex is the index of a fragment that has none.
const noIndex = -1

func fragment(index int, id, name, arguments string) string {
	call := fmt.Sprintf(`"id":%q,"function":{"name":%q,"arguments":%q}`, id, name, arguments)
	if index != noIndex {
		call += fmt.Sprintf(`,"index":%d`, index)
	}
	return chunk(`{"tool_calls":[{` + call + `}]}`)
}

func generate(t *testing.T, data ...string) (*gatewayv1.Completion, error) {
	return format.Generate(t, pt.Stream(pt.Events(append(data, "[DONE]")...)...))
}

func TestConformance(t *testing.T) { pt.Run(t, format) }

func TestFragmentsOfToolCalls(t *testing.T) {
	const one, two = `{"n":1}`, `{"n":2}`
	a, b := pt.Call("a", "post", one), pt.Call("b", "post", two)
	for name, c := range map[string]struct {
		want      *modelv1.Message
		fragments []string
	}{
		"interleaved": {pt.Assistant(a, b), []string{
			fragment(0, "a", "post", `{"n"`), fragment(1, "b", "post", `{"n"`), fragment(0, "", "", `:1}`), fragment(1, "", "", `:2}`),
		}},
		"one index for all": {pt.Assistant(a, b), []string{
			fragment(0, "a", "post", one), fragment(0, "b", "post", `{"n"`), fragment(0, "", "", `:2}`),
		}},
		"one index, interleaved by id": {pt.Assistant(a, b), []string{
			fragment(0, "a", "post", `{"n"`), fragment(0, "b", "post", `{"n"`), fragment(0, "a", "", `:1}`), fragment(0, "b", "", `:2}`),
		}},
		"no index": {pt.Assistant(a, b), []string{
			fragment(noIndex, "a", "post", `{"n"`), fragment(noIndex, "", "", `:1}`), fragment(noIndex, "b", "post", two),
		}},
		"no index and no id": {pt.Assistant(pt.Call("call_0_0", "post", one), pt.Call("call_0_1", "post", one), pt.Call("call_0_2", "get", two)), []string{
			fragment(noIndex, "", "post", one), fragment(noIndex, "", "post", one), fragment(noIndex, "", "get", two),
		}},
		"one id for all": {pt.Assistant(a, pt.Call("a", "post", two)), []string{
			fragment(0, "a", "post", `{"n"`), fragment(1, "a", "post", two), fragment(0, "a", "", `:1}`),
		}},
		"one id and one index for all": {pt.Assistant(a, pt.Call("a", "post", two)), []string{fragment(0, "a", "post", one), fragment(0, "a", "post", two)}},
		"indexes from 1":               {pt.Assistant(a, b), []string{fragment(1, "a", "post", one), fragment(2, "b", "post", two)}},
		"an index for each fragment":   {pt.Assistant(a), []string{fragment(0, "a", "post", ""), fragment(1, "", "", `{"n"`), fragment(2, "", "", `:1}`)}},
		"an id for each fragment":      {pt.Assistant(a), []string{fragment(0, "a", "post", ""), fragment(0, "x", "", `{"n"`), fragment(0, "y", "", `:1}`)}},
		"the id and name each time": {pt.Assistant(pt.Call("a", "post", `{"n":{}}`)), []string{
			fragment(0, "a", "post", `{"n":`), fragment(0, "a", "post", `{}}`), fragment(0, "a", "post", ""),
		}},
		"the id and name last": {pt.Assistant(a), []string{fragment(0, "", "", one), fragment(0, "a", "post", "")}},
		"the name in pieces":   {pt.Assistant(a), []string{fragment(0, "a", "po", ""), fragment(0, "", "st", one)}},
		"said again, whole":    {pt.Assistant(a), []string{fragment(0, "a", "post", `{"n"`), fragment(0, "", "", `:1}`), fragment(0, "a", "post", one)}},
		"an empty fragment":    {pt.Assistant(a), []string{fragment(0, "a", "post", one), fragment(1, "", "", "")}},
		"arguments as a value": {pt.Assistant(a), []string{chunk(`{"tool_calls":[{"id":"a","function":{"name":"post","arguments":{"n":1}}}]}`)}},
		"null arguments":       {pt.Assistant(pt.Call("a", "post", "{}")), []string{chunk(`{"tool_calls":[{"id":"a","function":{"name":"post","arguments":null}}]}`)}},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := generate(t, c.fragments...)
			require.NoError(t, err)
			pt.AssertEqual(t, c.want, got.GetMessage())
			assert.Equal(t, pt.ToolCalls, got.GetFinishReason())
		})
	}
}

func TestWhatCompatibleServersSend(t *testing.T) {
	hi := chunk(`{"content":"Hi."}`)
	saysHi := func(usage *corev1.Usage) *gatewayv1.Completion {
		return &gatewayv1.Completion{Message: pt.Assistant(pt.Text("Hi.")), FinishReason: pt.End, Usage: usage}
	}
	for name, c := range map[string]struct {
		want *gatewayv1.Completion
		data []string
	}{
		"no finish reason and no usage": {saysHi(nil), []string{hi}},
		"a first chunk with no choices": {saysHi(nil), []string{`{"choices":[],"prompt_filter_results":[],"error":null}`, hi}},
		"text after a finish reason":    {saysHi(nil), []string{finished("stop"), hi}},
		"content in parts":              {saysHi(nil), []string{chunk(`{"content":[{"type":"text","text":"Hi"},{"type":"text","text":"."}]}`)}},
		"the whole message again":       {saysHi(nil), []string{hi, `{"choices":[{"message":{"content":"Hi."},"finish_reason":"stop"}]}`}},
		"usage in every chunk": {saysHi(&corev1.Usage{InputTokens: 5, OutputTokens: 2}), []string{
			`{"usage":{"prompt_tokens":5,"completion_tokens":1}}`,
			`{"choices":[{"delta":{"content":"Hi."}}],"usage":{"prompt_tokens":5,"completion_tokens":2}}`,
			`{"usage":{"prompt_tokens":0,"completion_tokens":0,"prompt_tokens_details":null}}`,
		}},
		"thinking only in the total": {saysHi(&corev1.Usage{InputTokens: 5, OutputTokens: 45}), []string{
			hi, `{"usage":{"prompt_tokens":5,"completion_tokens":2,"total_tokens":50}}`,
		}},
		"DeepSeek's cache": {saysHi(&corev1.Usage{InputTokens: 5, CacheReadTokens: 3}), []string{
			hi, `{"usage":{"prompt_tokens":5,"prompt_cache_hit_tokens":3,"prompt_cache_miss_tokens":2}}`,
		}},
		"llama.cpp's cache": {saysHi(&corev1.Usage{InputTokens: 5, CacheReadTokens: 3}), []string{hi, `{"usage":{"prompt_tokens":5},"timings":{"cache_n":3}}`}},
		"a cache counted apart": {saysHi(&corev1.Usage{InputTokens: 35, OutputTokens: 2, CacheReadTokens: 20, CacheWriteTokens: 10}), []string{
			hi, `{"usage":{"prompt_tokens":5,"completion_tokens":2,"total_tokens":7,"cache_read_input_tokens":20,"cache_creation_input_tokens":10}}`,
		}},
		"Azure's filter results": {saysHi(nil), []string{hi, finished("stop"), `{"id":"","choices":[{"index":0,"finish_reason":null,"content_filter_results":{}}]}`}},
		"a refusal": {&gatewayv1.Completion{Message: pt.Assistant(pt.Text("No.")), FinishReason: pt.Refusal}, []string{
			chunk(`{"refusal":"No."}`), finished("stop"),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := generate(t, c.data...)
			require.NoError(t, err)
			pt.AssertEqual(t, c.want, got)
		})
	}
}

func TestAnAnswerThatTheServerGaveUpIsNoAnswer(t *testing.T) {
	_, err := generate(t, chunk(`{"content":"Hi"}`), finished("error"))
	pt.AssertFailure(t, err, provider.Transient, `the finish reason "error"`)
	_, err = generate(t)
	pt.AssertFailure(t, err, provider.Transient, "ended before")
}
