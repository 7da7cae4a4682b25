package providertest

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// outputLimit finds the limit under each name that the formats have for it.
var outputLimit = regexp.MustCompile(`"max\w*[tT]okens":(\d+)`)

// model is a Format with one of its models.
type model struct {
	Format
	name string
	can  provider.Capabilities
}

// eachModel runs a test for each of the format's models.
func (f Format) eachModel(test func(model, *testing.T)) func(*testing.T) {
	return func(t *testing.T) {
		names := f.Models
		if names == nil {
			names = []string{"m"}
		}
		adapter := f.New(Serve(t, Break).Endpoint(t, ""))
		for _, name := range names {
			t.Run(name, func(t *testing.T) { test(model{f, name, adapter.Capabilities(name)}, t) })
		}
	}
}

func (m model) ask(options *gatewayv1.Options, messages ...*modelv1.Message) provider.Request {
	request := Ask(messages...)
	request.Model, request.Can, request.Prompt.Options = m.name, m.can, options
	return request
}

// body returns what is sent for a prompt, which has a tool if the model takes one.
func (m model) body(t *testing.T, options *gatewayv1.Options, messages ...*modelv1.Message) string {
	request := m.ask(options, messages...)
	if m.can[config.Tools] {
		request.Prompt.Tools = []*gatewayv1.Tool{{Name: "post", Description: "Posts a note."}}
	}
	return m.Sent(t, request).Body
}

// testOptions checks that each option whose capability is declared makes a request of its own.
func (m model) testOptions(t *testing.T) {
	const required = gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED
	schema := &corev1.Json{Text: `{"type":"object","properties":{"zebra":{"type":"string"},"ant":{"type":"string"}},"required":["zebra","ant"]}`}
	seen := map[string]string{m.body(t, nil): "no option"}
	assert.Contains(t, seen, m.body(t, &gatewayv1.Options{}))
	for name, c := range map[string]struct {
		needs   config.Capability
		options *gatewayv1.Options
		holds   string
	}{
		"temperature":   {config.Sampling, &gatewayv1.Options{Temperature: new(0.25)}, `:0\.25`},
		"temperature 0": {config.Sampling, &gatewayv1.Options{Temperature: new(0.0)}, `"temperature":0[,}]`},
		"top_p":         {config.Sampling, &gatewayv1.Options{TopP: new(0.75)}, `:0\.75`},
		"stop":          {config.Stop, &gatewayv1.Options{Stop: []string{"<end>"}}, `"<end>"`},
		"no tool":       {config.ToolChoice, &gatewayv1.Options{ToolChoice: gatewayv1.ToolChoice_TOOL_CHOICE_NONE}, `(?i)"none"`},
		"any tool":      {config.ToolChoice, &gatewayv1.Options{ToolChoice: required}, ""},
		"one tool":      {config.ToolChoice, &gatewayv1.Options{ToolChoice: required, RequiredTool: "post"}, `"post".*"post"`},
		"one call":      {config.ParallelToolCalls, &gatewayv1.Options{ParallelToolCalls: new(false)}, "parallel"},
		"effort":        {config.Thinking, &gatewayv1.Options{Thinking: &gatewayv1.Thinking{Effort: "high"}}, ""},
		"any JSON":      {config.JSONOutput, &gatewayv1.Options{JsonOutput: &gatewayv1.JsonOutput{}}, "(?i)json"},
		"a schema":      {config.JSONSchema, &gatewayv1.Options{JsonOutput: &gatewayv1.JsonOutput{Schema: schema}}, `zebra[^z]*"ant`},
	} {
		if m.can[c.needs] {
			body := m.body(t, c.options)
			assert.Regexp(t, c.holds, body, name)
			assert.Empty(t, seen[body], "%s is sent the same as another option", name)
			seen[body] = name
		}
	}
	if m.can[config.Thinking] {
		assert.NotEqual(t, m.body(t, nil), m.body(t, &gatewayv1.Options{Thinking: &gatewayv1.Thinking{Tokens: 2048}}))
	}
}

func (m model) testMedia(t *testing.T) {
	const url = "https://example.com/a.png?b&c"
	for kind, needs := range map[string]config.Capability{"image/png": config.Images, "application/pdf": config.PDFs} {
		if !m.can[needs] {
			continue
		}
		media := &modelv1.Media{MimeType: kind, Name: "a", Data: []byte("\xff\xfe\xfd bytes")}
		bodies := []string{m.body(t, nil, Shown(Text("Look."), Media(media)))}
		if m.can[config.ToolResultMedia] {
			bodies = append(bodies, m.body(t, nil, User("Go."), Assistant(Call("a", "post", "{}")),
				Results(&modelv1.ToolResult{CallId: "a", Name: "post", Text: "Look.", Media: []*modelv1.Media{media}})))
		}
		for _, body := range bodies {
			for _, want := range []string{"Look.", kind, base64.StdEncoding.EncodeToString(media.GetData())} {
				assert.Contains(t, body, want)
			}
		}
	}
	if m.can[config.Images] && m.can[config.MediaURLs] {
		assert.Contains(t, m.body(t, nil, Shown(Media(&modelv1.Media{MimeType: "image/*", Url: url}))), url)
	}
}

// testOutputLimit checks what budgets rely on.
func (m model) testOutputLimit(t *testing.T) {
	thinkings := []*gatewayv1.Thinking{nil}
	if m.can[config.Thinking] {
		thinkings = append(thinkings, &gatewayv1.Thinking{Effort: "max"}, &gatewayv1.Thinking{Tokens: 30000})
	}
	for _, limit := range []int32{16, 1500} {
		for _, thinking := range thinkings {
			body := m.body(t, &gatewayv1.Options{MaxOutputTokens: &limit, Thinking: thinking})
			most := 0
			for _, match := range outputLimit.FindAllStringSubmatch(body, -1) {
				sent, _ := strconv.Atoi(match[1])
				most = max(most, sent)
			}
			assert.EqualValues(t, limit, most, body)
		}
	}
}

// testHistory plays three turns. Each request must repeat the one before it, or caches would miss.
func (m model) testHistory(t *testing.T) {
	history := []*modelv1.Message{System("Be brief."), User("Go.")}
	before := m.body(t, nil, history...)
	for i := range 3 {
		turn, next := hello, User("More.")
		if i < 2 && m.can[config.Tools] {
			id := fmt.Sprint("id", i)
			turn = Turn{Thinking: []string{"Hm."}, Opaque: "c2ln+/" + id + "==", Calls: []TurnCall{{id, "post", []string{`{"z":1.10,"a":2}`}}}, Reason: ToolCalls}
			next = Results(&modelv1.ToolResult{CallId: id, Name: "post", Text: "result of " + id})
		}
		got, err := m.New(Serve(t, m.Says(turn)).Endpoint(t, "")).Generate(t.Context(), m.ask(nil, history...), &Watcher{})
		require.NoError(t, err)
		history = slices.Concat(history, []*modelv1.Message{got.GetMessage(), next})

		after := m.body(t, nil, history...)
		assert.Contains(t, after, turn.Opaque, "opaque state goes back unchanged")
		assert.Contains(t, after, provider.Text(next)+next.GetParts()[0].GetToolResult().GetText())
		longer := provider.KeywordsOf(after)
		for _, field := range provider.KeywordsOf(before) {
			assert.True(t, strings.HasPrefix(longer.Get(field.Key), strings.TrimSuffix(field.Value, "]")), "%s\ndoes not repeat\n%s", after, before)
		}
		before = after
	}
}

func (f Format) testStableRequests(t *testing.T) {
	const schema = `{"type":"object","properties":{"z":{"maximum":9007199254740993},"a":{"description":"<&>"}}}`
	request := Ask(System("Be brief."), User("Go."), Assistant(Call("a", "post", `{"z":1.10}`)), Results(&modelv1.ToolResult{CallId: "a", Text: "ok"}))
	request.Prompt.Tools = []*gatewayv1.Tool{{Name: "post", InputSchema: &corev1.Json{Text: schema}}}
	server := Serve(t, f.Says(hello))
	at := server.Endpoint(t, "/base/?api-version=1")
	at.Headers, at.Body = map[string]string{"x-team": "blue"}, `{"z_extra":9007199254740993,"a_extra":true}`
	for range 2 {
		_, err := f.New(at).Generate(t.Context(), request, &Watcher{})
		require.NoError(t, err)
	}
	sent := server.Requests()
	assert.Equal(t, sent[0], sent[1])
	assert.Regexp(t, `^/base/\w[\w/:]+\?api-version=1(&|$)`, sent[0].URI)
	assert.Regexp(t, `alt=sse|"stream":true`, sent[0].URI+sent[0].Body)
	assert.Equal(t, "application/json", sent[0].Header.Get("Content-Type"))
	assert.Equal(t, "blue", sent[0].Header.Get("X-Team"))
	assert.Contains(t, fmt.Sprint(sent[0].Header), Key)
	for _, exact := range []string{schema, ":1.10}", "Be brief.", at.Body[1:]} {
		assert.Contains(t, sent[0].Body, exact)
	}
}
