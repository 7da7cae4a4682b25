package gemini_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/gemini"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

func fields(t *testing.T, model, options string, request provider.Request) *provider.Keywords {
	request.Model, request.Prompt.Options = model, pt.Options(t, options)
	return new(provider.KeywordsOf(format.Sent(t, request).Body))
}

func withTool(schema string) provider.Request {
	request := pt.Ask()
	request.Prompt.Tools = []*gatewayv1.Tool{{Name: "post", InputSchema: &corev1.Json{Text: schema}}}
	return request
}

func TestAnotherProvidersCalls(t *testing.T) {
	media := []*modelv1.Media{{MimeType: "image/*", Url: "https://example.com/a.png?b"}, {MimeType: "image/png", Data: []byte("png")}}
	request := pt.Ask(
		pt.System("Be brief."), pt.User(""), pt.Assistant(), pt.Assistant(pt.Text("So.")), pt.Assistant(pt.Call("a", "get", `{"n":1}`), pt.Call("b", "post", "{}")),
		pt.Results(&modelv1.ToolResult{CallId: "a", Text: `{"$ref":"x"}`}), pt.Results(&modelv1.ToolResult{CallId: "b", Text: "no", IsError: true, Media: media}),
	)
	assert.JSONEq(t, `{"systemInstruction": {"parts": [{"text": "Be brief."}]}, "generationConfig": {}, "contents": [
		{"role": "user", "parts": [{"text": "(empty)"}]},
		{"role": "model", "parts": [
			{"text": "So."},
			{"functionCall": {"id": "a", "name": "get", "args": {"n": 1}}, "thoughtSignature": "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="},
			{"functionCall": {"id": "b", "name": "post", "args": {}}}]},
		{"role": "user", "parts": [
			{"functionResponse": {"id": "a", "name": "get", "response": {"output": "{\"$ref\":\"x\"}"}}},
			{"functionResponse": {"id": "b", "name": "post", "response": {"error": "no"}, "parts": [{"inlineData": {"mimeType": "image/png", "data": "cG5n"}}]}},
			{"fileData": {"mimeType": "image/png", "fileUri": "https://example.com/a.png?b"}}]}]}`, fields(t, "gemini-3.1-pro", "", request).String())
	assert.NotRegexp(t, `"id"|thoughtSignature`, fields(t, "gemini-2.5-pro", "", request).String())
}

func TestSettings(t *testing.T) {
	for _, c := range []struct{ model, options, want string }{
		{"gemini-2.5-flash", `"seed":4294967299`, `"seed":3`},
		{"gemini-2.5-flash", `"thinking":{"effort":"none"}`, `"thinkingConfig":{"thinkingBudget":0}`},
		{"gemini-2.5-flash", `"thinking":{"effort":"max"}`, `"thinkingConfig":{"thinkingBudget":24576,"includeThoughts":true}`},
		{"gemini-2.5-flash", `"thinking":{"tokens":900},"maxOutputTokens":400`, `"maxOutputTokens":400,"thinkingConfig":{"thinkingBudget":300,"includeThoughts":true}`},
		{"gemini-2.5-flash-lite", `"thinking":{"tokens":300}`, `"thinkingConfig":{"thinkingBudget":0}`},
		{"gemini-2.5-pro", `"thinking":{"effort":"none"}`, `"thinkingConfig":{"thinkingBudget":128}`},
		{"gemini-3-flash-preview", `"thinking":{"effort":"none"}`, `"thinkingConfig":{"thinkingLevel":"MINIMAL"}`},
		{"gemini-flash-latest", `"thinking":{"effort":"none"}`, `"thinkingConfig":{"thinkingLevel":"LOW"}`},
		{"gemini-3.1-pro-preview", `"thinking":{"tokens":5000}`, `"thinkingConfig":{"thinkingLevel":"MEDIUM","includeThoughts":true}`},
	} {
		assert.JSONEq(t, "{"+c.want+"}", fields(t, c.model, c.options, pt.Ask()).Get("generationConfig"), "%s %s", c.model, c.options)
	}
}

func TestJSONBesideTools(t *testing.T) {
	const output = `"jsonOutput":{}`
	assert.Contains(t, fields(t, "gemini-3-pro", output, withTool("")).Get("generationConfig"), "application/json")
	assert.NotContains(t, fields(t, "gemini-3-pro", output+`,"toolChoice":2`, withTool("")).String(), "application/json")

	server, request := pt.Serve(t, format.Says(pt.Turn{Text: []string{"```json\n{}\n```"}, Reason: pt.End})), withTool("")
	request.Model, request.Prompt.Options = "gemini-2.5-flash", pt.Options(t, output)
	got, err := gemini.New(server.Endpoint(t, "")).Generate(t.Context(), request, &pt.Watcher{})
	require.NoError(t, err)
	assert.NotContains(t, server.Requests()[0].Body, "application/json")
	assert.Contains(t, server.Requests()[0].Body, provider.AskForJSON(""))
	assert.Equal(t, "{}", provider.Text(got.GetMessage()))
}

func TestSchemas(t *testing.T) {
	got := fields(t, "gemini-3-pro", "", withTool(`{"$schema": "s", "definitions": {"d": {"const": "x"}}, "properties": {
		"const": {"$ref": "#/definitions/d", "description": "D."},
		"b": {"description": "B.", "enum": [true, null], "pattern": "a"},
		"c": {"type": "array", "items": [{"allOf": [{"const": 1}]}]}}}`))
	assert.JSONEq(t, `[{"functionDeclarations": [{"name": "post", "parametersJsonSchema": {"type": "object", "$defs": {"d": {"enum": ["x"]}}, "properties": {
		"const": {"description": "D.", "anyOf": [{"$ref": "#/$defs/d"}]},
		"b": {"description": "B.\n\nIt must also fit {\"enum\":[true, null],\"pattern\":\"a\"}"},
		"c": {"type": "array", "prefixItems": [{"anyOf": [{"enum": [1]}]}]}}}}]}]`, got.Get("tools"))
}

func TestCapabilities(t *testing.T) {
	for model, lacks := range map[string][]config.Capability{
		"gemini-2.0-flash":  {config.Thinking, config.MediaURLs, config.Caching, config.ToolResultMedia},
		"gemini-2.5-pro":    {config.ToolResultMedia},
		"gemini-pro-latest": nil,
		"gemini-3.8-flash":  {config.Sampling},
	} {
		assert.ElementsMatch(t, append(lacks, config.ParallelToolCalls), format.Lacks(t, model), model)
	}
}
