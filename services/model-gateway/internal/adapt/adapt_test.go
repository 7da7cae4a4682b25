package adapt_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/adapt"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

const (
	none     = gatewayv1.ToolChoice_TOOL_CHOICE_NONE
	required = gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED
)

var (
	png    = &modelv1.Media{MimeType: "image/png", Name: "a.png", Data: []byte("PNG")}
	linked = &modelv1.Media{MimeType: "image/*", Url: "https://example.com/a?secret"}
	report = &modelv1.Media{MimeType: "application/pdf", Data: []byte("%PDF")}
	table  = &modelv1.Media{MimeType: "Text/CSV; charset=utf-8", Name: "a.csv", Data: []byte("a,\xff")}
	sound  = &modelv1.Media{MimeType: "audio/wav", Data: []byte("RIFF")}
)

func allBut(lacking ...config.Capability) provider.Capabilities {
	can := provider.Capabilities{}
	for _, capability := range config.AllCapabilities {
		can[capability] = true
	}
	for _, capability := range lacking {
		can[capability] = false
	}
	return can
}

func fit(t *testing.T, reference string, prompt *gatewayv1.Prompt, lacking ...config.Capability) *adapt.Fitted {
	fitted, err := adapt.Fit(reference, allBut(lacking...), prompt)
	require.NoError(t, err)
	return fitted
}

func ask(messages ...*modelv1.Message) *gatewayv1.Prompt {
	return &gatewayv1.Prompt{Messages: messages, Options: &gatewayv1.Options{}}
}

func with(options *gatewayv1.Options, tools ...string) *gatewayv1.Prompt {
	prompt := &gatewayv1.Prompt{Options: options}
	for _, name := range tools {
		prompt.Tools = append(prompt.Tools, &gatewayv1.Tool{Name: name})
	}
	return prompt
}

func restored(fitted *adapt.Fitted, parts ...*modelv1.Part) *modelv1.Message {
	completion := &gatewayv1.Completion{Message: pt.Assistant(parts...)}
	fitted.Restore(completion)
	return completion.GetMessage()
}

func TestWhatCannotBeDoneWithoutIsRefusedByName(t *testing.T) {
	for capability, prompts := range map[config.Capability][]*gatewayv1.Prompt{
		config.Tools:      {with(nil, "post"), ask(pt.Assistant(pt.Call("a", "post", "{}")))},
		config.ToolChoice: {with(&gatewayv1.Options{ToolChoice: required}, "post")},
		config.Images:     {ask(pt.Shown(pt.Media(png))), ask(pt.Results(&modelv1.ToolResult{Media: []*modelv1.Media{png}}))},
		config.PDFs:       {ask(pt.Shown(pt.Media(report)))},
		config.MediaURLs:  {ask(pt.Shown(pt.Media(linked)))},
		config.Stop:       {with(&gatewayv1.Options{Stop: []string{"END"}})},
	} {
		for _, prompt := range prompts {
			fit(t, "p/m", prompt)
			_, err := adapt.Fit("p/m", allBut(capability), prompt)
			pt.AssertFailure(t, err, provider.BadRequest, `"`+string(capability)+`"`, "models.capabilities")
			assert.True(t, provider.AsError(err).Unbilled)
			assert.NotContains(t, err.Error(), "secret")
		}
	}
}

func TestWhatNoModelCanTakeIsRefused(t *testing.T) {
	for phrase, prompt := range map[string]*gatewayv1.Prompt{
		"it is given none":                   with(&gatewayv1.Options{ToolChoice: required}),
		`"get", which is not among`:          with(&gatewayv1.Options{ToolChoice: required, RequiredTool: "get"}, "post"),
		`two tools have the name "a.b"`:      with(nil, "a.b", "a.b"),
		"a file (audio/wav) cannot be shown": ask(pt.Shown(pt.Media(sound))),
		"text that is given as data":         ask(pt.Shown(pt.Media(&modelv1.Media{MimeType: "text/html", Url: "https://example.com"}))),
		"not an http, https or gs URL":       ask(pt.Shown(pt.Media(&modelv1.Media{MimeType: "image/*", Url: "file:///a.png"}))),
		"only in a user's message":           ask(pt.Assistant(pt.Media(png))),
	} {
		_, err := adapt.Fit("p/m", allBut(), prompt)
		pt.AssertFailure(t, err, provider.BadRequest, phrase)
	}
}

func TestOptionsThatAModelCannotTakeAreDropped(t *testing.T) {
	prompt := with(&gatewayv1.Options{
		MaxOutputTokens: new(int32(5)), Temperature: new(0.5), TopP: new(0.5), Thinking: &gatewayv1.Thinking{Effort: "low"},
		ToolChoice: none, ParallelToolCalls: new(true),
	}, "post")
	pt.AssertEqual(t, prompt, fit(t, "p/m", prompt).Prompt)
	pt.AssertEqual(t, with(&gatewayv1.Options{MaxOutputTokens: new(int32(5)), NoCache: true}), fit(t, "p/m", prompt, config.AllCapabilities...).Prompt)
	pt.AssertEqual(t, ask(), fit(t, "p/m", nil).Prompt)
}

func TestAModelThatCannotBeHeldToOneCallHasItsFirstKept(t *testing.T) {
	fitted := fit(t, "p/m", with(&gatewayv1.Options{ParallelToolCalls: new(false)}, "post"), config.ParallelToolCalls)
	assert.Nil(t, fitted.Prompt.GetOptions().ParallelToolCalls)
	pt.AssertEqual(t, pt.Assistant(pt.Text("So."), pt.Call("a", "post", "{}")), restored(fitted, pt.Text("So."), pt.Call("a", "post", "{}"), pt.Call("b", "post", "{}")))
}

func TestJSONIsAskedForWhereItCannotBeEnforced(t *testing.T) {
	const object, list, fenced = `{"type":"object"}`, `{"type":"array"}`, "```json\n{}\n```\n"
	for name, c := range map[string]struct {
		schema  string
		lacking []config.Capability
		// held says that the model is still held to some JSON.
		held bool
	}{
		"any object":              {"", nil, true},
		"any object, only asked":  {"", []config.Capability{config.JSONOutput}, false},
		"a schema, as any object": {object, []config.Capability{config.JSONSchema}, true},
		"a schema of no object":   {list, []config.Capability{config.JSONSchema}, false},
		"a schema that only asks": {object, []config.Capability{config.JSONSchema, config.JSONOutput}, false},
	} {
		t.Run(name, func(t *testing.T) {
			for start, messages := range map[string][]*modelv1.Message{"Give": {pt.User("Go.")}, "Be brief.\n\nGive": {pt.System("Be brief."), pt.User("Go.")}} {
				prompt := ask(messages...)
				prompt.Options.JsonOutput = &gatewayv1.JsonOutput{Schema: &corev1.Json{Text: c.schema}}
				fitted := fit(t, "p/m", prompt, c.lacking...)

				require.Len(t, fitted.Prompt.GetMessages(), 2)
				system := provider.Text(fitted.Prompt.GetMessages()[0])
				assert.True(t, strings.HasPrefix(system, start) && strings.HasSuffix(system, c.schema) && strings.Contains(system, "JSON"), system)
				assert.Equal(t, c.held, fitted.Prompt.GetOptions().GetJsonOutput() != nil)
				assert.Nil(t, fitted.Prompt.GetOptions().GetJsonOutput().GetSchema())
				assert.Equal(t, !c.held, provider.Text(restored(fitted, pt.Text(fenced))) == "{}")
				assert.Equal(t, "```\nno\n```", provider.Text(restored(fitted, pt.Text("```\nno\n```"))))
			}
		})
	}
	prompt := with(&gatewayv1.Options{JsonOutput: &gatewayv1.JsonOutput{Schema: &corev1.Json{Text: list}}})
	pt.AssertEqual(t, prompt, fit(t, "p/m", prompt).Prompt)
}

func TestFilesReachTheModelInAFormThatItReads(t *testing.T) {
	const csv = "<file name=\"a.csv\" type=\"text/csv\">\na,\ufffd\n</file>\n"
	prompt := ask(
		pt.Shown(pt.Media(table), pt.Media(&modelv1.Media{MimeType: "IMAGE/JPG", Data: []byte("JPG")})),
		pt.Results(&modelv1.ToolResult{CallId: "a", Text: "ok", Media: []*modelv1.Media{png, sound}}),
		pt.Results(&modelv1.ToolResult{CallId: "b", Media: []*modelv1.Media{table}}),
		pt.User("Well?"),
	)
	first := pt.Shown(pt.Text(csv), pt.Media(&modelv1.Media{MimeType: "image/jpeg", Data: []byte("JPG")}))
	second := pt.Results(&modelv1.ToolResult{CallId: "b", Text: csv})
	pt.AssertEqual(t, ask(
		first, pt.Results(&modelv1.ToolResult{CallId: "a", Text: "ok\n[a file (audio/wav) cannot be shown]", Media: []*modelv1.Media{png}}), second, pt.User("Well?"),
	), fit(t, "p/m", prompt).Prompt)

	moved := fit(t, "p/m", prompt, config.ToolResultMedia).Prompt
	pt.AssertEqual(t, ask(
		first, pt.Results(&modelv1.ToolResult{CallId: "a", Text: "ok\n[the file \"a.png\" (image/png) follows the results]\n[a file (audio/wav) cannot be shown]"}), second,
		pt.Shown(pt.Text("The result of the tool call a came with:"), pt.Media(png)), pt.User("Well?"),
	), moved)
	assert.Same(t, &png.Data[0], &moved.GetMessages()[3].GetParts()[1].GetMedia().GetData()[0])
}
