package adapt_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/adapt"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

const seeds = 200

var (
	toolName = rapid.OneOf(rapid.StringN(1, 80, -1), rapid.SampledFrom([]string{
		"post", "a.b", "a b", "a_b", "1st", "-", "поиск", "検索", strings.Repeat("n", 64), strings.Repeat("n", 65), strings.Repeat("n", 66),
	}))
	files = rapid.SliceOfN(rapid.SampledFrom([]*modelv1.Media{png, linked, report, table}), 0, 2)

	// turn is what a conversation grows by between two calls.
	turn = rapid.Custom(func(t *rapid.T) []*modelv1.Message {
		said := by(rapid.SampledFrom([]string{"p/m", "q/m"}).Draw(t, "model"), pt.Thinking(&modelv1.Thinking{Text: "Hm."}), pt.Text("So."))
		reply := pt.Results()
		for _, id := range rapid.SliceOfN(rapid.SampledFrom([]string{"", "a", "call_1", "call_2", "post:0"}), 0, 3).Draw(t, "ids") {
			name := toolName.Draw(t, "name")
			said.Parts = append(said.Parts, pt.Call(id, name, "{}"))
			reply.Parts = append(reply.Parts, pt.Results(&modelv1.ToolResult{CallId: id, Name: name, Media: files.Draw(t, "files")}).GetParts()...)
		}
		said.Parts[len(said.Parts)-1].Opaque = "c2ln"
		if len(reply.GetParts()) == 0 {
			reply = pt.User("More.")
			for _, media := range files.Draw(t, "files") {
				reply.Parts = append(reply.Parts, pt.Media(media))
			}
		}
		return []*modelv1.Message{said, reply}
	})
	optional = rapid.SliceOf(rapid.SampledFrom([]config.Capability{config.ToolResultMedia, config.JSONSchema, config.JSONOutput, config.Thinking}))
)

func TestALongerConversationStartsWithTheShorter(t *testing.T) {
	for seed := range seeds {
		prompt, lacking := ask(pt.System("Be brief."), pt.User("Go.")), optional.Example(seed)
		prompt.Messages = prompt.Messages[seed%2:]
		prompt.Options.JsonOutput = &gatewayv1.JsonOutput{Schema: &corev1.Json{Text: `{"type":"object"}`}}
		shorter := fit(t, "p/m", prompt, lacking...).Prompt
		for _, messages := range rapid.SliceOfN(turn, 1, 6).Example(seed) {
			prompt.Messages = append(prompt.Messages, messages...)
			before := proto.Clone(prompt)
			longer := fit(t, "p/m", prompt, lacking...).Prompt
			require.True(t, proto.Equal(before, prompt), "seed %d: the prompt was changed in place", seed)

			start := &gatewayv1.Prompt{Messages: longer.GetMessages()[:len(shorter.GetMessages())], Options: longer.GetOptions()}
			require.True(t, proto.Equal(shorter, start), "seed %d:\n%v\n%v", seed, shorter, start)
			shorter = longer
		}
	}
}

func TestToolsGetPortableNamesAndAnswersGetThemBack(t *testing.T) {
	alone := func(name string) string { return fit(t, "p/m", with(nil, name)).Prompt.GetTools()[0].GetName() }
	assert.Equal(t, "create-issue_2", alone("create-issue_2"))
	assert.Regexp(t, `^github_create_issue_x[0-9a-f]{8}$`, alone("github.create_issue"))

	for seed := range seeds {
		names := rapid.SliceOfN(toolName, 1, 8).Example(seed)
		// A tool may even be named as another's replacement.
		names = slices.Compact(slices.Sorted(slices.Values(append(names, alone(names[0])))))
		prompt := with(&gatewayv1.Options{ToolChoice: required, RequiredTool: names[0]}, names...)
		prompt.Messages = []*modelv1.Message{pt.Assistant(pt.Call("a", names[0], "{}")), pt.Results(&modelv1.ToolResult{CallId: "a", Name: names[0]})}
		fitted := fit(t, "p/m", prompt)

		for i, tool := range fitted.Prompt.GetTools() {
			require.Regexp(t, `^[A-Za-z_][A-Za-z0-9_-]{0,63}$`, tool.GetName())
			require.Equal(t, alone(names[i]), tool.GetName())
			require.Equal(t, names[i], restored(fitted, pt.Call("b", tool.GetName(), "{}")).GetParts()[0].GetToolCall().GetName())
		}
		first, messages := alone(names[0]), fitted.Prompt.GetMessages()
		assert.Equal(t, first, fitted.Prompt.GetOptions().GetRequiredTool())
		assert.Equal(t, first, messages[0].GetParts()[0].GetToolCall().GetName())
		assert.Equal(t, first, messages[1].GetParts()[0].GetToolResult().GetName())
	}
}

func BenchmarkFit(b *testing.B) {
	prompt, can := with(nil, "post", "github.create_issue"), allBut()
	screenshot := &modelv1.Media{MimeType: "image/png", Data: make([]byte, 1<<20)}
	for range 50 {
		prompt.Messages = append(prompt.Messages,
			pt.Assistant(pt.Text("So."), pt.Call("a", "post", "{}")), pt.Results(&modelv1.ToolResult{CallId: "a", Name: "post", Media: []*modelv1.Media{screenshot}}))
	}
	b.ReportAllocs()
	for b.Loop() {
		_, err := adapt.Fit("p/m", can, prompt)
		require.NoError(b, err)
	}
}
