package dialect_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/endpoint"
	"github.com/runmesh/runmesh/services/model-gateway/internal/openai/dialect"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

func TestTheAddressSuggestsTheServer(t *testing.T) {
	for host, want := range map[string]dialect.Server{
		"api.openai.com": dialect.OpenAI, "EU.api.openai.com": dialect.OpenAI, "acme.openai.azure.com": dialect.Azure,
		"openrouter.ai": dialect.OpenRouter, "api.deepseek.com": dialect.DeepSeek, "gpu:11434": dialect.Ollama,
		"notopenrouter.ai": dialect.Unknown, "api.openai.com.example": dialect.Unknown, "[::1]:8080": dialect.Unknown,
	} {
		at := &endpoint.Endpoint{Base: &url.URL{Host: host}}
		assert.Equal(t, want, dialect.ServerAt(at), host)
		at.Server = "vllm"
		assert.Equal(t, dialect.VLLM, dialect.ServerAt(at))
	}
}

type anything struct{}

func (anything) Decode([]byte) error { return nil }
func (anything) Whole() bool         { return true }

func TestAzuresAddresses(t *testing.T) {
	const dated = "?api-version=2025-04-01-preview"
	for base, want := range map[string][2]string{
		"":                              {"/openai/v1/chat/completions", "/openai/v1/responses"},
		"/openai/":                      {"/openai/v1/chat/completions", "/openai/v1/responses"},
		"/openai/v1":                    {"/openai/v1/chat/completions", "/openai/v1/responses"},
		"/?api-version=preview":         {"/openai/v1/chat/completions?api-version=preview", "/openai/v1/responses?api-version=preview"},
		dated:                           {"/openai/deployments/a%2Fb/chat/completions" + dated, "/openai/responses" + dated},
		"/openai/deployments/d" + dated: {"/openai/deployments/d/chat/completions" + dated, "/openai/responses" + dated},
		"/openai/deployments/d":         {"/openai/deployments/d/chat/completions?api-version=2024-10-21", "/openai/v1/responses"},
	} {
		server := pt.Serve(t, pt.Stream())
		at := server.Endpoint(t, base)
		for i, route := range []string{dialect.Chat, dialect.Responses} {
			require.NoError(t, at.Post(t.Context(), dialect.Azure.Request(at, route, "a/b"), anything{}))
			got := server.Requests()[i]
			assert.Equal(t, want[i], got.URI, base)
			assert.Equal(t, pt.Key, got.Header.Get("Api-Key"))
			assert.Empty(t, got.Header.Get("Authorization"))
		}
	}
}

func TestToolsGetSchemasThatOpenAITakes(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"object"}`:                       `{"type":"object","properties":{}}`,
		object(`{"type":["array","null"]}`):       object(`{"type":["array","null"],"items":{}}`),
		object(`{"default":{"type":"array"}}`):    object(`{"default":{"type":"array"}}`),
		object(`{"type":"array","items":[true]}`): object(`{"type":"array","description":"It must also fit {\"items\":[true]}","items":{}}`),
	} {
		assert.Equal(t, want, parameters(schema))
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf", "enum", "not"} {
		got := provider.KeywordsOf(parameters(`{"` + keyword + `":[{"properties":{"a":{}}}]}`))
		assert.Empty(t, got.Get(keyword))
		assert.Contains(t, got.Get("description"), keyword)
		assert.True(t, got.Is("object"))
	}
}

func parameters(schema string) string {
	prompt := &gatewayv1.Prompt{Tools: []*gatewayv1.Tool{{Name: "post", InputSchema: &corev1.Json{Text: schema}}}}
	return string(dialect.OpenAI.Model("m").Tools(prompt).Functions[0].Parameters)
}

// object is the schema of a closed object with one property.
func object(property string) string {
	return `{"type":"object","properties":{"a":` + property + `},"required":["a"],"additionalProperties":false}`
}

func output(schema string) *gatewayv1.Prompt {
	return &gatewayv1.Prompt{Options: &gatewayv1.Options{JsonOutput: &gatewayv1.JsonOutput{Schema: &corev1.Json{Text: schema}}}}
}

func TestOnlyAFitSchemaIsStrict(t *testing.T) {
	const text = `{"type":"string"}`
	deep := text
	for range 11 {
		deep = object(deep)
	}
	for want, schemas := range map[bool][]string{
		true: {object(text), object(`{"anyOf":[{"type":"null"},{"$ref":"#"}]}`), object(`{"type":"array","items":{"type":"string","format":"uuid"}}`)},
		false: {
			strings.Replace(object(text), `["a"]`, `[]`, 1), strings.Replace(object(text), "false", "true", 1),
			object(`{"type":"object"}`), object(`{"type":"array"}`), object(`true`), object(`{"oneOf":[` + text + `]}`),
			object(`{"type":"string","default":""}`), object(`{"type":"string","format":"uri"}`), object(`{"type":"string","pattern":"(?!a)"}`),
			object(`{"$ref":"#/properties/a"}`), object(`{"$ref":"#","description":"More."}`),
			object(`{"type":"integer","enum":[` + strings.Repeat("1,", 1000) + `1]}`), deep,
		},
	} {
		for _, schema := range schemas {
			format, _ := dialect.OpenAI.Model("m").Output(output(schema))
			assert.Equal(t, want, format.Strict, schema)
		}
	}
}

func TestOpenAIIsAskedInWordsForWhatIsNoObject(t *testing.T) {
	const list = `{"type":"array","items":{}}`
	format, messages := dialect.OpenAI.Model("m").Output(output(list))
	assert.Nil(t, format)
	assert.Contains(t, provider.Text(messages[0]), list)

	format, messages = dialect.VLLM.Model("m").Output(output(list))
	assert.Equal(t, list, string(format.Schema))
	assert.Empty(t, messages)
}
