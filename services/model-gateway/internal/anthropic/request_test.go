package anthropic_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/anthropic"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

func fields(t *testing.T, request provider.Request) *provider.Keywords {
	return new(provider.KeywordsOf(format.Sent(t, request).Body))
}

func TestThinking(t *testing.T) {
	const (
		off      = `"thinking":{"type":"disabled"}`
		adaptive = `"thinking":{"type":"adaptive","display":"summarized"}`
		old      = "claude-sonnet-4-5-20250929"
	)
	budget := func(limit, tokens string) string {
		return `"max_tokens":` + limit + `,"thinking":{"type":"enabled","budget_tokens":` + tokens + `}`
	}
	for name, c := range map[string]struct{ model, options, want string }{
		"the default limit grows":     {old, `"thinking":{"effort":"high"}`, budget("24576", "16384")},
		"only so far":                 {"claude-opus-4-20250514", `"thinking":{"effort":"max"}`, budget("32000", "24000")},
		"a budget that fits":          {old, `"thinking":{"tokens":3900},"maxOutputTokens":4000`, budget("4000", "3900")},
		"a budget that does not":      {old, `"thinking":{"tokens":4000},"maxOutputTokens":4000`, budget("4000", "3000")},
		"a budget under the least":    {old, `"thinking":{"tokens":5},"maxOutputTokens":4000`, budget("4000", "1024")},
		"no room":                     {old, `"thinking":{"tokens":5},"maxOutputTokens":16,"temperature":2`, `"max_tokens":16,"temperature":1,` + off},
		"sampling gives way":          {old, `"thinking":{"tokens":2000},"temperature":0.2,"topP":0.5`, budget("10192", "2000")},
		"a forced call":               {old, `"thinking":{"effort":"low"},"toolChoice":2`, `"max_tokens":8192,` + off},
		"a budget where both do":      {"claude-opus-4-6", `"thinking":{"tokens":2000}`, budget("10192", "2000")},
		"an effort that it lacks":     {"claude-opus-4-6", `"thinking":{"effort":"xhigh"}`, `"max_tokens":8192,` + adaptive + `,"output_config":{"effort":"high"}`},
		"a budget becomes an effort":  {"us.anthropic.claude-opus-4-7", `"thinking":{"tokens":5000}`, `"max_tokens":8192,` + adaptive + `,"output_config":{"effort":"medium"}`},
		"none":                        {"claude-sonnet-5", `"thinking":{"effort":"none"}`, `"max_tokens":8192,` + off},
		"none, where it is always on": {"claude-mythos-preview", `"thinking":{"effort":"none"}`, `"max_tokens":8192,` + adaptive + `,"output_config":{"effort":"low"}`},
	} {
		request := pt.Ask()
		request.Model, request.Prompt.Options = c.model, pt.Options(t, c.options)
		got := fields(t, request)
		got.Delete("model", "messages", "stream", "cache_control")
		assert.JSONEq(t, "{"+c.want+"}", got.String(), name)
	}
}

func TestATurnThatBeganWithoutThinkingEndsSo(t *testing.T) {
	call, result := pt.Call("a", "post", "{}"), pt.Results(&modelv1.ToolResult{CallId: "a", Text: "ok"})
	foreign, own := pt.Assistant(call), pt.Assistant(pt.Thinking(&modelv1.Thinking{Signature: "c2ln"}), call)
	for name, c := range map[string]struct {
		history []*modelv1.Message
		want    string
	}{
		"begun elsewhere":       {[]*modelv1.Message{foreign, result}, "disabled"},
		"with text after it":    {[]*modelv1.Message{foreign, result, pt.User("An image.")}, "disabled"},
		"begun here":            {[]*modelv1.Message{own, result, foreign, result}, "enabled"},
		"over, and a new one":   {[]*modelv1.Message{foreign, result, pt.Assistant(pt.Text("Done.")), pt.User("More.")}, "enabled"},
		"an answer to carry on": {[]*modelv1.Message{pt.Assistant(pt.Text("It is "))}, "disabled"},
	} {
		request := pt.Ask(append([]*modelv1.Message{pt.User("Go.")}, c.history...)...)
		request.Prompt.Options = pt.Options(t, `"thinking":{"effort":"low"}`)
		got := fields(t, request)
		assert.Contains(t, got.Get("thinking"), c.want, name)
		assert.NotContains(t, got.Get("messages"), ` "}`, name)
	}
}

func TestMedia(t *testing.T) {
	got := fields(t, pt.Ask(
		pt.Shown(pt.Media(&modelv1.Media{MimeType: "application/pdf", Name: "a.pdf", Url: "https://example.com/a"})),
		pt.Results(&modelv1.ToolResult{CallId: "a", Media: []*modelv1.Media{{MimeType: "image/png", Name: "b", Data: []byte("png")}}}),
	))
	assert.JSONEq(t, `[
		{"role": "user", "content": [{"type": "document", "title": "a.pdf", "source": {"type": "url", "url": "https://example.com/a"}}]},
		{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": [
			{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "cG5n"}}]}]}]`, got.Get("messages"))
}

func TestCacheMarks(t *testing.T) {
	const mark = `"cache_control":{"type":"ephemeral"}`
	request := pt.Ask()
	request.Prompt.Tools = []*gatewayv1.Tool{{Name: "post"}}
	assert.Contains(t, fields(t, request).Get("tools"), mark)
	request.Prompt.Messages = []*modelv1.Message{pt.System("Be brief."), pt.User("Go.")}
	assert.Contains(t, fields(t, request).Get("system"), mark)
	request.Prompt.Options = &gatewayv1.Options{NoCache: true}
	assert.NotContains(t, fields(t, request).String(), mark)
}

func TestToolSchemas(t *testing.T) {
	request := pt.Ask(pt.System("Be brief."), pt.User("Go."))
	request.Prompt.Tools = []*gatewayv1.Tool{{Name: "post", InputSchema: &corev1.Json{Text: `{"$schema":"draft-04","additionalProperties":false,
		"properties":{"$top":{},"pair":{"items":[{"minimum":0,"exclusiveMinimum":true}],"additionalItems":false}}}`}}}
	assert.JSONEq(t, `[{"name": "post", "input_schema": {"type": "object", "description": "It must also fit {\"properties\":{\"$top\":{}}}",
		"properties": {"pair": {"items": false, "prefixItems": [{"minimum": 0, "description": "It must also fit {\"exclusiveMinimum\":true}"}]}}}}]`,
		fields(t, request).Get("tools"))
}

func askingFor(schema string) provider.Request {
	request := pt.Ask()
	request.Prompt.Options = &gatewayv1.Options{JsonOutput: &gatewayv1.JsonOutput{Schema: &corev1.Json{Text: schema}}}
	return request
}

func TestAnOutputSchemaIsClosedAndItsBoundsAreDescribed(t *testing.T) {
	got := fields(t, askingFor(`{"$schema":"s","type":"object","properties":{"minimum":{"type":"integer","minimum":1},`+
		`"a":{"oneOf":[{"$ref":"#/$defs/d"},{"$ref":"#/$defs/d"}]}},"$defs":{"d":{"type":"string","format":"date"}}}`))
	assert.JSONEq(t, `{"format": {"type": "json_schema", "schema": {
		"type": "object", "additionalProperties": false, "$defs": {"d": {"type": "string", "format": "date"}},
		"properties": {
			"minimum": {"type": "integer", "description": "It must also fit {\"minimum\":1}"},
			"a": {"anyOf": [{"$ref": "#/$defs/d"}, {"$ref": "#/$defs/d"}]}}}}}`, got.Get("output_config"))
}

func TestASchemaThatCannotBeEnforcedIsAskedFor(t *testing.T) {
	for _, schema := range []string{
		`true`, `{"type":"object"}`, `{"type":"array"}`, `{"enum":[{}]}`,
		`{"type":"object","properties":{"a":{}}}`,
		`{"type":"object","properties":{"a":true}}`,
		`{"type":"object","additionalProperties":{"type":"string"}}`,
		`{"type":"object","properties":{"a":{"type":"string"}},"required":["b"]}`,
		`{"type":"array","items":{"$ref":"#"}}`,
		`{"$ref":"#/$defs/a","$defs":{"a":{"type":"array","items":{"$ref":"#/$defs/b"}},"b":{"$ref":"#/$defs/a"}}}`,
	} {
		server := pt.Serve(t, format.Says(pt.Turn{Text: []string{"```json\n[1]\n```"}, Reason: pt.End}))
		got, err := anthropic.New(server.Endpoint(t, "")).Generate(t.Context(), askingFor(schema), &pt.Watcher{})
		require.NoError(t, err)
		assert.NotContains(t, server.Requests()[0].Body, "output_config", schema)
		assert.Contains(t, server.Requests()[0].Body, "JSON Schema", schema)
		assert.Equal(t, "[1]", provider.Text(got.GetMessage()))
	}
}

func TestCapabilities(t *testing.T) {
	for model, lacks := range map[string][]config.Capability{
		"claude-3-haiku-20240307":  {config.PDFs, config.Thinking, config.JSONSchema},
		"claude-sonnet-4-20250514": {config.JSONSchema},
		"another-makers":           {config.JSONSchema},
		"claude-haiku-4.5":         nil,
		"claude-haiku-5-5":         {config.Sampling},
		"claude-fable-5":           {config.Sampling},
		"claude-opus-5-5":          {config.Sampling, config.ToolChoice},
	} {
		assert.ElementsMatch(t, append(lacks, config.JSONOutput), format.Lacks(t, model), model)
	}
}
