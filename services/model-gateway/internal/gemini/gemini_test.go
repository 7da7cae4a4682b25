package gemini_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/model-gateway/internal/gemini"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

const usage = `,"usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":60,"candidatesTokenCount":4,"thoughtsTokenCount":3,"totalTokenCount":107}`

var (
	reasons = map[modelv1.FinishReason]string{pt.End: "STOP", pt.ToolCalls: "STOP", pt.Length: "MAX_TOKENS", pt.Refusal: "SAFETY"}
	codes   = map[string]int{"invalid_request_error": 400, "authentication_error": 401, "overloaded_error": 503}
)

var format = pt.Format{
	New:            gemini.New,
	Models:         []string{"gemma-3-27b-it", "gemini-2.0-flash", "gemini-2.5-pro", "gemini-3-flash-preview", "gemini-3.8-flash"},
	Usage:          &corev1.Usage{InputTokens: 100, OutputTokens: 7, CacheReadTokens: 60},
	WholeArguments: true,
	Stream: func(turn pt.Turn) (content, finish, end []string) {
		usageAt := map[pt.UsagePlace]string{turn.Usage: usage}
		data := []string{chunk("", usageAt[pt.UsageFirst])}
		for _, part := range parts(turn) {
			data = append(data, chunk("", "", part))
		}
		return pt.Events(data...), pt.Events(chunk(reasons[turn.Reason], usageAt[pt.UsageLast], `{"text":""}`)), nil
	},
	Whole: func(turn pt.Turn) string { return chunk(reasons[turn.Reason], usage, parts(turn)...) },
	Error: func(kind, message string) string {
		return fmt.Sprintf(`{"error":{"code":%d,"message":%q}}`, cmp.Or(codes[kind], 500), message)
	},
}

func parts(turn pt.Turn) (all []string) {
	for _, piece := range turn.Thinking {
		all = append(all, fmt.Sprintf(`{"text":%q,"thought":true}`, piece))
	}
	for _, piece := range turn.Text {
		all = append(all, fmt.Sprintf(`{"text":%q}`, piece))
	}
	for _, call := range turn.Calls {
		all = append(all, fmt.Sprintf(`{"functionCall":{"id":%q,"name":%q,"args":%s},"thoughtSignature":%q}`,
			call.ID, call.Name, cmp.Or(strings.Join(call.Arguments, ""), "null"), turn.Opaque))
	}
	return all
}

func chunk(reason, rest string, parts ...string) string {
	return fmt.Sprintf(`{"candidates":[{"content":{"role":"model","parts":%s},"finishReason":%q}]%s}`, jsontext.Array(parts...), reason, rest)
}

func TestConformance(t *testing.T) { pt.Run(t, format) }

func TestAddress(t *testing.T) {
	for _, c := range []struct{ base, model, want string }{
		{"", "m", "/v1beta/models/m"},
		{"/proxy/v1beta/", "models/m", "/proxy/v1beta/models/m"},
		{"/v1?alt=json", "tunedModels/m", "/v1/tunedModels/m"},
		{"", "../a b?c#d%2F", "/v1beta/models/..%2Fa%20b%3Fc%23d%252F"},
	} {
		server, request := pt.Serve(t, format.Says(pt.Turn{Reason: pt.End})), pt.Ask()
		request.Model = c.model
		_, err := gemini.New(server.Endpoint(t, c.base)).Generate(t.Context(), request, &pt.Watcher{})
		require.NoError(t, err)
		assert.Equal(t, c.want+":streamGenerateContent?alt=sse", server.Requests()[0].URI)
		assert.Equal(t, pt.Key, server.Requests()[0].Header.Get("X-Goog-Api-Key"))
	}
}

func TestSignaturesGoBackOnTheirParts(t *testing.T) {
	got, err := format.Generate(t, pt.Stream(pt.Events(
		chunk("", "", `{"text":"Hm.","thought":true}`, `{"text":"Hel"}`),
		chunk("", "", `{"text":"lo."}`, `{"text":"","thoughtSignature":"b25l"}`, `{"thoughtSignature":"dHdv"}`),
		chunk("STOP", "", `{"text":"So.","thought":true,"thoughtSignature":"dGhyZWU="}`,
			`{"functionCall":{"name":"a"},"thoughtSignature":"Zm91cg=="}`, `{"functionCall":{"name":"b"}}`),
	)...))
	require.NoError(t, err)
	assert.JSONEq(t, `[{"role": "model", "parts": [
		{"text": "Hello.", "thoughtSignature": "b25l"},
		{"text": "", "thoughtSignature": "dHdv"},
		{"text": "So.", "thought": true, "thoughtSignature": "dGhyZWU="},
		{"functionCall": {"id": "call_0_0", "name": "a", "args": {}}, "thoughtSignature": "Zm91cg=="},
		{"functionCall": {"id": "call_0_1", "name": "b", "args": {}}}]}]`, fields(t, "gemini-3-pro", "", pt.Ask(got.GetMessage())).Get("contents"))
}

func TestHowAnAnswerEnds(t *testing.T) {
	hel, lo := chunk("STOP", "", `{"text":"Hel"}`), chunk("STOP", "", `{"text":"lo."}`)
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		text   string
		reason modelv1.FinishReason
	}{
		"a blocked prompt":    {pt.Stream(pt.Events(`{"promptFeedback":{"blockReason":"PROHIBITED_CONTENT"}` + usage + `}`)...), "", pt.Refusal},
		"a filter":            {pt.Stream(pt.Events(chunk("RECITATION", usage, `{"text":"Hel"}`))...), "Hel", pt.Refusal},
		"only thought":        {pt.Stream(pt.Events(`{"candidates":[{"finishReason":"MAX_TOKENS"}]` + usage + `}`)...), "", pt.Length},
		"STOP in every chunk": {pt.Stream(pt.Events(hel, lo, "{"+usage[1:]+"}", "[DONE]")...), "Hello.", pt.End},
		"a list of chunks":    {pt.Reply(http.StatusOK, "["+hel+"\n,\r\n"+lo+",{"+usage[1:]+"}\n]"), "Hello.", pt.End},
	} {
		got, err := format.Generate(t, c.answer)
		require.NoError(t, err, name)
		assert.Equal(t, c.text, provider.Text(got.GetMessage()), name)
		assert.Equal(t, c.reason, got.GetFinishReason(), name)
		pt.AssertEqual(t, format.Usage, got.GetUsage())
	}
}

func TestAMalformedCallIsTriedAgain(t *testing.T) {
	_, err := format.Generate(t, pt.Stream(pt.Events(`{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL","finishMessage":"print(x"}]}`)...))
	pt.AssertFailure(t, err, provider.Transient, "MALFORMED_FUNCTION_CALL", "print(x")
	assert.False(t, provider.AsError(err).Unbilled)
}

func TestABadKeyIsA400(t *testing.T) {
	_, err := format.Generate(t, pt.Reply(http.StatusBadRequest, `{"error":{"code":400,"message":"API key not valid.","status":"INVALID_ARGUMENT",
		"details":[{"@type":"type.googleapis.com/google.rpc.ErrorInfo","reason":"API_KEY_INVALID"}]}}`))
	pt.AssertFailure(t, err, provider.BadSetup, `"API key not valid."`, "check TEST_KEY")
}
