package anthropic_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/model-gateway/internal/anthropic"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

const inputUsage = `"input_tokens":10,"cache_read_input_tokens":60,"cache_creation_input_tokens":30`

var reasons = map[modelv1.FinishReason]string{pt.End: "end_turn", pt.ToolCalls: "tool_use", pt.Length: "max_tokens", pt.Refusal: "refusal"}

var format = pt.Format{
	New:    anthropic.New,
	Models: []string{"m", "claude-3-5-haiku", "claude-sonnet-4-5", "claude-opus-4-6", "claude-opus-5", "claude-fable-5-1"},
	Stream: func(turn pt.Turn) (content, finish, end []string) {
		first, last := `{`+inputUsage+`,"output_tokens":1}`, `{"input_tokens":null,"output_tokens":7}`
		switch turn.Usage {
		case pt.UsageLast:
		case pt.UsageFirst:
			first, last = `{`+inputUsage+`,"output_tokens":7}`, "null"
		case pt.UsageNever:
			first, last = "null", "null"
		}
		content = []string{event("message_start", `,"message":{"type":"message","content":[],"usage":`+first+`}`), event("ping", "")}
		if turn.Thinking != nil {
			pieces := append(deltas("thinking_delta", "thinking", turn.Thinking...), deltas("signature_delta", "signature", turn.Opaque)...)
			content = append(content, block(0, `{"type":"thinking","thinking":""}`, pieces...)...)
		}
		content = append(content, block(1, `{"type":"text","text":""}`, deltas("text_delta", "text", turn.Text...)...)...)
		for i, call := range turn.Calls {
			content = append(content, block(2+i, toolUse(call, "{}"), deltas("input_json_delta", "partial_json", call.Arguments...)...)...)
		}
		stop := event("message_delta", `,"delta":{"stop_reason":"`+reasons[turn.Reason]+`"},"usage":`+last)
		return content, []string{stop}, []string{event("message_stop", "")}
	},
	Whole: func(turn pt.Turn) string {
		blocks := []string{fmt.Sprintf(`{"type":"text","text":%q}`, strings.Join(turn.Text, ""))}
		for _, call := range turn.Calls {
			blocks = append(blocks, toolUse(call, cmp.Or(strings.Join(call.Arguments, ""), "{}")))
		}
		return fmt.Sprintf(`{"type":"message","content":%s,"stop_reason":%q,"usage":{%s,"output_tokens":7}}`,
			jsontext.Array(blocks...), reasons[turn.Reason], inputUsage)
	},
	Error: func(kind, message string) string {
		return fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":%q}}`, kind, message)
	},
}

func event(kind, fields string) string {
	return fmt.Sprintf("event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, fields)
}

func block(index int, opening string, deltas ...string) []string {
	at := fmt.Sprintf(`,"index":%d`, index)
	events := []string{event("content_block_start", at+`,"content_block":`+opening)}
	for _, delta := range deltas {
		events = append(events, event("content_block_delta", at+`,"delta":`+delta))
	}
	return append(events, event("content_block_stop", at))
}

func deltas(kind, field string, pieces ...string) []string {
	var all []string
	for _, piece := range pieces {
		all = append(all, fmt.Sprintf(`{"type":%q,%q:%q}`, kind, field, piece))
	}
	return all
}

func toolUse(call pt.TurnCall, input string) string {
	return fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":%s}`, call.ID, call.Name, input)
}

func generate(t *testing.T, events ...[]string) (*gatewayv1.Completion, error) {
	return format.Generate(t, pt.Stream(append(slices.Concat(events...), event("message_stop", ""))...))
}

func sent(t *testing.T, base string, request provider.Request) pt.Request {
	server := pt.Serve(t, format.Says(pt.Turn{Reason: pt.End}))
	_, err := anthropic.New(server.Endpoint(t, base)).Generate(t.Context(), request, &pt.Watcher{})
	require.NoError(t, err)
	return server.Requests()[0]
}

func TestConformance(t *testing.T) { pt.Run(t, format) }

func TestRequest(t *testing.T) {
	request := pt.Ask(
		pt.System("Be brief."), pt.User("Go."),
		pt.Assistant(pt.Thinking(&modelv1.Thinking{Text: "unsigned"}), pt.Text("\n\n"), pt.Call("a", "post", `{"n":1}`), pt.Malformed("b", "post", `{"n":`)),
		pt.Results(&modelv1.ToolResult{CallId: "a", Text: "ok"}, &modelv1.ToolResult{CallId: "b", IsError: true}),
		pt.Assistant(pt.Text("")), pt.User(" "),
	)
	request.Prompt.Tools = []*gatewayv1.Tool{{Name: "post", Description: "Posts."}}
	request.Prompt.Options = &gatewayv1.Options{MaxOutputTokens: new(int32(50)), Temperature: new(0.0), NoCache: true}

	got := sent(t, "", request)
	assert.Equal(t, pt.Key, got.Header.Get("X-Api-Key"))
	assert.Equal(t, "2023-06-01", got.Header.Get("Anthropic-Version"))
	assert.JSONEq(t, `{
		"model": "m", "max_tokens": 50, "temperature": 0, "stream": true,
		"system": [{"type": "text", "text": "Be brief."}],
		"tools": [{"name": "post", "description": "Posts.", "input_schema": {"type": "object", "properties": {}}}],
		"messages": [
			{"role": "user", "content": [{"type": "text", "text": "Go."}]},
			{"role": "assistant", "content": [
				{"type": "tool_use", "id": "a", "name": "post", "input": {"n": 1}},
				{"type": "tool_use", "id": "b", "name": "post", "input": {}}]},
			{"role": "user", "content": [
				{"type": "tool_result", "tool_use_id": "a", "content": "ok"},
				{"type": "tool_result", "tool_use_id": "b", "content": "(empty)", "is_error": true}]},
			{"role": "user", "content": [{"type": "text", "text": "(empty)"}]}]}`, got.Body)

	assert.JSONEq(t, `{"model": "m", "max_tokens": 8192, "stream": true, "cache_control": {"type": "ephemeral"},
		"messages": [{"role": "user", "content": [{"type": "text", "text": "Go."}]}]}`,
		sent(t, "", pt.Ask(pt.System(""), pt.User("Go."))).Body)
}

func TestTheBaseMayEndInV1(t *testing.T) {
	for _, base := range []string{"/proxy", "/proxy/", "/proxy/v1", "/proxy/v1/"} {
		assert.Equal(t, "/proxy/v1/messages", sent(t, base, pt.Ask()).URI)
	}
}

func TestThinkingGoesBackUnchanged(t *testing.T) {
	got, err := generate(t,
		block(0, `{"type":"thinking","thinking":""}`, deltas("signature_delta", "signature", "c2ln")...),
		block(1, `{"type":"redacted_thinking","data":"ZGF0YQ=="}`),
		block(2, `{"type":"text","text":"So."}`),
		block(3, `{"type":"thinking","thinking":" a <","signature":""}`, `{"type":"thinking_delta","thinking":" b\n"}`, `{"type":"signature_delta","signature":"bW9yZQ=="}`),
	)
	require.NoError(t, err)
	assert.Contains(t, sent(t, "", pt.Ask(got.GetMessage())).Body, `"content":[{"type":"thinking","thinking":"","signature":"c2ln"},`+
		`{"type":"redacted_thinking","data":"ZGF0YQ=="},{"type":"text","text":"So."},{"type":"thinking","thinking":" a < b\n","signature":"bW9yZQ=="}]`)
}

func TestWhatIsUnknownIsPassedOver(t *testing.T) {
	got, err := generate(t,
		[]string{event("news", `,"index":0`)},
		block(0, `{"type":"server_tool_use","id":"s","name":"search","input":{}}`, deltas("input_json_delta", "partial_json", "{}")...),
		block(1, `{"type":"text","text":"Hi."}`, `{"type":"citations_delta","citation":{}}`),
	)
	require.NoError(t, err)
	pt.AssertEqual(t, pt.Assistant(pt.Text("Hi.")), got.GetMessage())
}

func TestBlocksThatShareAnIndexStayApart(t *testing.T) {
	got, err := generate(t,
		block(0, toolUse(pt.TurnCall{ID: "a", Name: "post"}, `{"n":1}`)),
		block(0, toolUse(pt.TurnCall{ID: "b", Name: "post"}, `{ }`), deltas("input_json_delta", "partial_json", `{"n":2}`)...),
	)
	require.NoError(t, err)
	pt.AssertEqual(t, pt.Assistant(pt.Call("a", "post", `{"n":1}`), pt.Call("b", "post", `{"n":2}`)), got.GetMessage())
}

func TestABlockThatNeverStartedIsABrokenStream(t *testing.T) {
	_, err := generate(t, block(0, "", deltas("text_delta", "text", "lost")...)[1:])
	pt.AssertFailure(t, err, provider.Transient, "block 0")
}

func TestLaterUsageReplacesEarlier(t *testing.T) {
	got, err := generate(t, []string{
		event("message_start", `,"message":{"usage":{"input_tokens":100,"output_tokens":1}}`),
		event("message_delta", `,"delta":{},"usage":{"input_tokens":40,"cache_read_input_tokens":60,"output_tokens":9}`),
	})
	require.NoError(t, err)
	pt.AssertEqual(t, &corev1.Usage{InputTokens: 100, CacheReadTokens: 60, OutputTokens: 9}, got.GetUsage())
}

func TestAnAnswerThatMissedItsSchemaIsTriedAgain(t *testing.T) {
	_, err := generate(t, []string{event("message_delta", `,"delta":{"stop_reason":"schema_enforcement_failed"}`)})
	pt.AssertFailure(t, err, provider.Transient, "schema")
}
