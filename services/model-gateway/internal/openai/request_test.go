package openai_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/openai"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

func sent(t *testing.T, request provider.Request, answers ...http.HandlerFunc) []pt.Request {
	server := pt.Serve(t, append(answers, format.Says(pt.Turn{Reason: pt.End}))...)
	_, err := openai.New(server.Endpoint(t, "/v1")).Generate(t.Context(), request, &pt.Watcher{})
	require.NoError(t, err)
	return server.Requests()
}

func TestRequest(t *testing.T) {
	request := pt.Ask(
		pt.System("Be brief."), pt.User("Go."),
		pt.Assistant(pt.Call("a", "post", `{"n":1}`), pt.Malformed("b", "post", `{"n":`)),
		pt.Results(&modelv1.ToolResult{CallId: "a"}, &modelv1.ToolResult{CallId: "b", Text: "bad", IsError: true}),
		pt.Assistant(), pt.User("Well?"), pt.Assistant(pt.Text("Done"), pt.Text(".")), pt.User("Good."),
	)
	request.Prompt.Tools = []*gatewayv1.Tool{{Name: "post", Description: "Posts."}}
	request.Prompt.Options = &gatewayv1.Options{MaxOutputTokens: new(int32(50)), Temperature: new(0.0)}

	got := sent(t, request)[0]
	assert.Equal(t, "/v1/chat/completions", got.URI)
	assert.Equal(t, "Bearer "+pt.Key, got.Header.Get("Authorization"))
	assert.JSONEq(t, `{
		"model": "m", "max_tokens": 50, "temperature": 0, "stream": true, "stream_options": {"include_usage": true},
		"tools": [{"type": "function", "function": {"name": "post", "description": "Posts.", "parameters": {"type": "object", "properties": {}}}}],
		"messages": [
			{"role": "system", "content": "Be brief."},
			{"role": "user", "content": "Go."},
			{"role": "assistant", "content": null, "tool_calls": [
				{"id": "a", "type": "function", "function": {"name": "post", "arguments": "{\"n\":1}"}},
				{"id": "b", "type": "function", "function": {"name": "post", "arguments": "{}"}}]},
			{"role": "tool", "tool_call_id": "a", "content": ""},
			{"role": "tool", "tool_call_id": "b", "content": "bad"},
			{"role": "user", "content": "Well?"},
			{"role": "assistant", "content": "Done."},
			{"role": "user", "content": "Good."}]}`, got.Body)

	assert.JSONEq(t, `{"model": "m", "messages": [{"role": "user", "content": "Go."}], "stream": true, "stream_options": {"include_usage": true}}`,
		sent(t, pt.Ask())[0].Body)
}

func TestReasoningGoesBackInTheFieldThatItCameIn(t *testing.T) {
	for delta, want := range map[string]string{
		`{"reasoning_content":"Hm."}`:                   `"reasoning_content":"Hm."`,
		`{"reasoning":"Hm."}`:                           `"reasoning":"Hm."`,
		`{"reasoning":"Hm.","reasoning_content":"Hm."}`: `"reasoning_content":"Hm."`,
		`{"reasoning":"Hm.","reasoning_content":""}`:    `"reasoning":"Hm."`,
		`{"reasoning_content":""}`:                      `"reasoning_content":""`,
	} {
		got, err := generate(t, chunk(delta), chunk(`{"content":"Hi."}`))
		require.NoError(t, err)
		assert.Contains(t, sent(t, pt.Ask(got.GetMessage()))[0].Body, `{"role":"assistant","content":"Hi.",`+want+`}`)
	}
}

func TestSignedDetailsGoBackAsWholeBlocks(t *testing.T) {
	got, err := generate(t,
		chunk(`{"reasoning":"Let me ","reasoning_details":[{"type":"reasoning.text","text":"Let me ","format":"f","index":0}]}`),
		chunk(`{"reasoning":"see.","reasoning_details":[{"type":"reasoning.text","text":"see.","index":0}]}`),
		chunk(`{"reasoning":null,"reasoning_details":[{"type":"reasoning.text","signature":"c2ln","index":0}]}`),
		chunk(`{"reasoning_details":[{"type":"reasoning.text","text":"","signature":"bW9yZQ==","index":0}]}`),
		chunk(`{"content":"Hi.","reasoning_details":[{"type":"reasoning.encrypted","data":"ZGF0YQ==","id":"a"}]}`),
	)
	require.NoError(t, err)
	assert.Contains(t, sent(t, pt.Ask(got.GetMessage()))[0].Body, `"reasoning":"Let me see.","reasoning_details":[`+
		`{"format":"f","index":0,"signature":"c2ln","text":"Let me see.","type":"reasoning.text"},`+
		`{"index":0,"signature":"bW9yZQ==","text":"","type":"reasoning.text"},`+
		`{"data":"ZGF0YQ==","id":"a","type":"reasoning.encrypted"}]`)
}

func TestTheOutputLimitGetsTheNameThatTheServerAsksFor(t *testing.T) {
	request := pt.Ask()
	request.Prompt.Options = &gatewayv1.Options{MaxOutputTokens: new(int32(50))}
	requests := sent(t, request, pt.Reply(http.StatusBadRequest, format.Error("invalid_request_error", "Use 'max_completion_tokens' instead.")))
	require.Len(t, requests, 2)
	assert.Equal(t, strings.Replace(requests[0].Body, `"max_tokens":50`, `"max_completion_tokens":50`, 1), requests[1].Body)
	assert.NotEqual(t, requests[0].Body, requests[1].Body)

	server := pt.Serve(t, pt.Reply(http.StatusBadRequest, format.Error("invalid_request_error", "Something else.")))
	_, err := openai.New(server.Endpoint(t, "")).Generate(t.Context(), request, &pt.Watcher{})
	pt.AssertFailure(t, err, provider.BadRequest, "Something else.")
	assert.Len(t, server.Requests(), 1)
}

func TestGeminiGetsItsSignaturesBack(t *testing.T) {
	const onText, onCall = `{"google":{"thought_signature":"dGV4dA=="}}`, `{"google":{"thought_signature":"Y2FsbA=="}}`
	got, err := generate(t,
		chunk(`{"content":"Hi."}`), chunk(`{"extra_content":`+onText+`}`), fragment(0, "a", "post", "{}"),
		chunk(`{"tool_calls":[{"index":0,"extra_content":`+onCall+`}]}`),
		chunk(`{"tool_calls":[{"index":0,"extra_content":{"google":{"thought_signature":null}}}]}`), fragment(1, "b", "post", "{}"),
	)
	require.NoError(t, err)
	assert.Contains(t, sent(t, pt.Ask(got.GetMessage()))[0].Body, `"arguments":"{}"},"extra_content":`+onCall+
		`},{"id":"b","type":"function","function":{"name":"post","arguments":"{}"}}],"extra_content":`+onText)
}

func TestAModelThatNeedsTheResponsesAPIIsPointedThere(t *testing.T) {
	_, err := format.Generate(t, pt.Reply(http.StatusBadRequest, format.Error("invalid_request_error", "Please use /v1/responses instead.")))
	pt.AssertFailure(t, err, provider.BadRequest, "kind openai-responses")
}

func TestJSONThatWasOnlyAskedForLosesItsFence(t *testing.T) {
	at := pt.Serve(t, format.Says(pt.Turn{Text: []string{"```json\n[]\n```"}, Reason: pt.End})).Endpoint(t, "")
	at.Server = "openai"
	request := pt.Ask()
	request.Prompt.Options = &gatewayv1.Options{JsonOutput: &gatewayv1.JsonOutput{Schema: &corev1.Json{Text: `{"type":"array"}`}}}
	got, err := openai.New(at).Generate(t.Context(), request, &pt.Watcher{})
	require.NoError(t, err)
	assert.Equal(t, "[]", provider.Text(got.GetMessage()))
}
