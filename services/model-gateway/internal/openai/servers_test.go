package openai_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/adapt"
	"github.com/runmesh/runmesh/services/model-gateway/internal/openai"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

func TestWhatEachServerIsSent(t *testing.T) {
	const (
		limited  = `"options":{"maxOutputTokens":50}`
		tools    = `"tools":[{"name":"get"},{"name":"post"}],`
		post     = `{"type":"function","function":{"name":"post","parameters":{"type":"object","properties":{}}}}`
		mustPost = tools + `"options":{"toolChoice":"TOOL_CHOICE_REQUIRED","requiredTool":"post"}`
		foreign  = `"messages":[{"role":"ROLE_ASSISTANT","parts":[{"toolCall":{"id":"a","name":"post","arguments":{"text":"{}"}}}]}]`
		called   = `{"role":"assistant","content":null,"tool_calls":[{"id":"a","type":"function","function":{"name":"post","arguments":"{}"}`
		linked   = `"messages":[{"role":"ROLE_USER","parts":[{"media":{"mimeType":"application/pdf","url":"https://example.com/a"}}]}]`
	)
	thinking := func(how string) string { return `"options":{"temperature":0,"thinking":{` + how + `}}` }
	schema := func(text string) string {
		return `"options":{"jsonOutput":{"schema":{"text":"` + strings.ReplaceAll(text, `"`, `\"`) + `"}}}`
	}
	for name, c := range map[string]struct {
		server, model, configured, prompt string
		// want has fields of the request, where null is one that is absent. Refusal replaces it.
		want, refusal string
	}{
		"all options": {
			prompt: tools + `"options":{"temperature":0,"topP":0.5,"stop":["END"],"seed":"9007199254740993","parallelToolCalls":false,"toolChoice":"TOOL_CHOICE_NONE"}`,
			want:   `"temperature":0,"top_p":0.5,"stop":["END"],"seed":9007199254740993,"parallel_tool_calls":false,"tool_choice":"none"`,
		},
		"files": {
			prompt: `"messages":[{"role":"ROLE_USER","parts":[{"text":"See."},{"media":{"mimeType":"image/png","data":"UE5H"}},{"media":{"mimeType":"application/pdf","data":"UERG"}}]}]`,
			want: `"messages":[{"role":"user","content":[{"type":"text","text":"See."},{"type":"image_url","image_url":{"url":"data:image/png;base64,UE5H"}},
				{"type":"file","file":{"filename":"document.pdf","file_data":"data:application/pdf;base64,UERG"}}]}]`,
		},
		"a named tool": {prompt: mustPost, want: `"tool_choice":{"type":"function","function":{"name":"post"}}`},
		"a loose schema": {
			prompt: schema(`{"type":"object"}`),
			want:   `"response_format":{"type":"json_schema","json_schema":{"name":"answer","schema":{"type":"object"},"strict":false}}`,
		},
		"a configured limit": {
			configured: `{"max_completion_tokens":900,"n_predict":-1,"n":3}`, prompt: limited,
			want: `"max_tokens":50,"max_completion_tokens":50,"n_predict":50,"n":1`,
		},
		"OpenAI's limit":              {server: "openai", prompt: limited, want: `"max_tokens":null,"max_completion_tokens":50`},
		"OpenAI and a list":           {server: "openai", prompt: schema(`{"type":"array"}`), want: `"response_format":null`},
		"OpenAI and a PDF's URL":      {server: "openai", prompt: linked, refusal: "media_urls"},
		"a model that cannot reason":  {server: "openai", model: "gpt-4.1", prompt: thinking(`"effort":"low"`), want: `"reasoning_effort":null,"temperature":0`},
		"a model that must reason":    {server: "openai", model: "o3", prompt: thinking(`"effort":"none"`), want: `"reasoning_effort":"low","temperature":null`},
		"reasoning that is turned on": {server: "openai", model: "gpt-5.2", prompt: thinking(`"effort":"minimal"`), want: `"reasoning_effort":"low","temperature":null`},
		"reasoning that is left off":  {server: "openai", model: "gpt-5.2", prompt: thinking(""), want: `"reasoning_effort":null,"temperature":0`},
		"reasoning that is left on":   {server: "openai", model: "gpt-5.6", prompt: thinking(""), want: `"temperature":null`},
		"the greatest effort":         {server: "openai", model: "gpt-5.6", prompt: thinking(`"effort":"max"`), want: `"reasoning_effort":"xhigh"`},
		"OpenAI's name elsewhere":     {model: "o3", prompt: thinking(`"effort":"none"`), want: `"reasoning_effort":"none","temperature":0`},
		"Azure's limit":               {server: "azure", model: "gpt-5", prompt: limited, want: `"max_tokens":null,"max_completion_tokens":50`},
		"Azure's other models":        {server: "azure", prompt: limited, want: `"max_tokens":50,"max_completion_tokens":null`},
		"Ollama's limit":              {server: "ollama", prompt: limited, want: `"max_tokens":50`},
		"Ollama and no call":          {server: "ollama", prompt: tools + `"options":{"toolChoice":"TOOL_CHOICE_NONE"}`, want: `"tools":null,"tool_choice":null`},
		"Ollama and a named tool":     {server: "ollama", prompt: mustPost, refusal: "tool_choice"},
		"llama.cpp and a named tool":  {server: "llamacpp", prompt: mustPost, want: `"tools":[` + post + `],"tool_choice":"required"`},
		"vLLM's thinking":             {server: "vllm", prompt: thinking(`"effort":"none"`), want: `"chat_template_kwargs":{"enable_thinking":false}`},
		"OpenRouter's thinking":       {server: "openrouter", prompt: thinking(`"tokens":3000`), want: `"reasoning":{"max_tokens":3000},"reasoning_effort":null,"cache_control":null`},
		"thinking past the limit":     {server: "openrouter", prompt: `"options":{"maxOutputTokens":50,"thinking":{"tokens":2000}}`, want: `"reasoning":{"effort":"low"},"max_tokens":50`},
		"OpenRouter's cache":          {server: "openrouter", model: "anthropic/claude", prompt: limited, want: `"cache_control":{"type":"ephemeral"}`},
		"no cache":                    {server: "openrouter", model: "anthropic/claude", prompt: `"options":{"noCache":true}`, want: `"cache_control":null`},
		"DeepSeek's thinking":         {server: "deepseek", prompt: thinking(`"effort":"max"`), want: `"thinking":{"type":"enabled"},"reasoning_effort":"max"`},
		"DeepSeek and a named tool":   {server: "deepseek", prompt: mustPost, want: `"thinking":{"type":"disabled"},"reasoning_effort":null`},
		"DeepSeek and a schema":       {server: "deepseek", prompt: schema(`{"type":"object"}`), want: `"response_format":{"type":"json_object"}`},
		"DeepSeek takes over":         {server: "deepseek", prompt: foreign, want: `"messages":[` + called + `}],"reasoning_content":" "}]`},
		"Gemini takes over": {
			server: "google", prompt: foreign,
			want: `"messages":[` + called + `,"extra_content":{"google":{"thought_signature":"skip_thought_signature_validator"}}}]}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			server, prompt, model := pt.Serve(t, format.Says(pt.Turn{Reason: pt.End})), &gatewayv1.Prompt{}, cmp.Or(c.model, "m")
			require.NoError(t, protojson.Unmarshal([]byte("{"+c.prompt+"}"), prompt))
			at := server.Endpoint(t, "")
			at.Server, at.Body = c.server, c.configured
			adapter := openai.New(at)
			fitted, err := adapt.Fit("p/m", adapter.Capabilities(model), prompt)
			if err == nil {
				_, err = adapter.Generate(t.Context(), provider.Request{Model: model, Prompt: fitted.Prompt}, &pt.Watcher{})
			}
			if c.refusal != "" {
				pt.AssertFailure(t, err, provider.BadRequest, c.refusal)
				assert.Empty(t, server.Requests())
				return
			}
			require.NoError(t, err)
			got, want := provider.KeywordsOf(server.Requests()[0].Body), provider.KeywordsOf("{"+c.want+"}")
			require.NotEmpty(t, want)
			for _, field := range want {
				assert.JSONEq(t, field.Value, cmp.Or(got.Get(field.Key), "null"), field.Key)
			}
		})
	}
}
