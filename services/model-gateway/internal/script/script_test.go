package script_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
	"github.com/runmesh/runmesh/services/model-gateway/internal/script"
)

const analyst = `
m:
  - thinking: I need the file.
    text: Let me look at the file.
    calls:
      - tool: run_code
        with: {language: bash, code: "wc -l \"$RUNMESH_FILES\"/*"}
      - tool: echo
        with: {asked: "${{ prompt }}", told: "${{ system }}", n: 9007199254740993}
      - tool: nothing
  - text: "It has ${{ results[0].stdout.trim() }}, ${{ results[1] }}"
  - text: ${{ results.size() }} results for ${{ prompt }}
`

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "script.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func open(t *testing.T, path string) provider.Provider {
	player, err := script.New(path)
	require.NoError(t, err)
	return player
}

func say(t *testing.T, player provider.Provider, messages ...*modelv1.Message) (string, error) {
	got, err := player.Generate(t.Context(), pt.Ask(messages...), &pt.Watcher{})
	return provider.Text(got.GetMessage()), err
}

func TestThePromptSaysWhichTurnIsPlayed(t *testing.T) {
	player := open(t, write(t, analyst))
	history := []*modelv1.Message{pt.System("Be brief."), pt.User(`Count ${{ 1 + 1 }} "rows".`)}

	watcher := &pt.Watcher{}
	first, err := player.Generate(t.Context(), pt.Ask(history...), watcher)
	require.NoError(t, err)
	pt.AssertEqual(t, pt.Assistant(
		pt.Thinking(&modelv1.Thinking{Text: "I need the file."}),
		pt.Text("Let me look at the file."),
		pt.Call("call_0_0", "run_code", `{"language":"bash","code":"wc -l \"$RUNMESH_FILES\"/*"}`),
		pt.Call("call_0_1", "echo", `{"asked":"Count ${{ 1 + 1 }} \"rows\".","told":"Be brief.","n":9007199254740993}`),
		pt.Call("call_0_2", "nothing", `{}`),
	), first.GetMessage())
	assert.Equal(t, pt.ToolCalls, first.GetFinishReason())
	assert.Equal(t, []string{"Let ", "me ", "look ", "at ", "the ", "file."}, watcher.Texts)
	assert.Equal(t, []string{"I ", "need ", "the ", "file."}, watcher.Thoughts)
	assert.Len(t, watcher.Inputs, 2)

	history = append(history, first.GetMessage(), pt.Results(
		&modelv1.ToolResult{Text: `{"stdout": "3 rows\n", "stderr": "", "exit_code": 0}`}, &modelv1.ToolResult{Text: "not JSON"}, &modelv1.ToolResult{},
	))
	for range 2 {
		text, err := say(t, player, history...)
		require.NoError(t, err)
		assert.Equal(t, "It has 3 rows, not JSON", text)
	}

	history = append(history, pt.Assistant(), pt.User("more"))
	text, err := say(t, player, history...)
	require.NoError(t, err)
	assert.Equal(t, "0 results for more", text)

	_, err = say(t, player, append(history, pt.Assistant())...)
	pt.AssertFailure(t, err, provider.BadRequest, `script.yaml has no turn 4 for "m"`)
}

func TestUsageIsAboutFourBytesAToken(t *testing.T) {
	player := open(t, write(t, "m: [{text: "+strings.Repeat("x", 400)+"}]"))
	got, err := player.Generate(t.Context(), pt.Ask(pt.User(strings.Repeat("y", 4000))), &pt.Watcher{})
	require.NoError(t, err)
	assert.InDelta(t, 1000, got.GetUsage().GetInputTokens(), 5)
	assert.InDelta(t, 100, got.GetUsage().GetOutputTokens(), 5)
}

func TestAnUnknownModelGetsAHint(t *testing.T) {
	_, err := open(t, write(t, "analyst: [{text: Hi.}]")).Generate(t.Context(), provider.Request{Model: "analist"}, &pt.Watcher{})
	pt.AssertFailure(t, err, provider.BadRequest, `has no model "analist"; did you mean "analyst"?`)
}

func TestAFailedExpressionNamesItsPlaceAndTheToolThatFailed(t *testing.T) {
	_, err := say(t, open(t, write(t, analyst)), pt.Assistant(), pt.Results(&modelv1.ToolResult{Name: "run_code", Text: "no sandbox", IsError: true}))
	pt.AssertFailure(t, err, provider.BadRequest, "script.yaml:11:11: ${{ results[0].stdout.trim() }}", `the tool run_code had failed with "no sandbox"`)
}

func TestTheFileIsReadAgainWhenItChanges(t *testing.T) {
	path := write(t, "m: [{text: one}]")
	player := open(t, path)

	require.NoError(t, os.WriteFile(path, []byte("m: [{txet: two}]"), 0o600))
	_, err := say(t, player)
	pt.AssertFailure(t, err, provider.BadSetup, `script.yaml:1:6: unknown key "txet"`)

	require.NoError(t, os.WriteFile(path, []byte("\ufeffm:\r\n  - text: |\r\n      two\r\n"), 0o600))
	text, err := say(t, player)
	require.NoError(t, err)
	assert.Equal(t, "two\n", text)
}

func TestADelayEndsWithTheCall(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	watcher := &pt.Watcher{OnText: cancel}
	_, err := open(t, write(t, "m: [{text: one two, delay: 1d}]")).Generate(ctx, pt.Ask(), watcher)
	assert.Equal(t, context.Canceled, err)
	assert.Equal(t, []string{"one "}, watcher.Texts)
}

func TestEveryMistakeHasItsPlace(t *testing.T) {
	path := write(t, `a:
  - text: ${{ result[0] }}
    delay: 5
  - thinking: Hm.
  - calls:
      - with: {}
      - {tool: post, with: [1]}
b: []
c: {text: Hi.}
`)
	_, err := script.New(path)
	require.Error(t, err)
	assert.Equal(t, `2:11: bad expression "result[0]": unknown name "result"; did you mean "results"?
3:12: the duration 5 has no unit; write it like 5ms, 5s or 5m
4:5: a turn needs "text", "calls" or both
6:9: a call needs a "tool"
7:28: expected a map of the tool's arguments, found a list
8:1: the model "b" has no turns; list them like [{text: Hello.}]
9:4: expected a list, found a map`, strings.ReplaceAll(err.Error(), path+":", ""))

	_, err = script.New(write(t, "# nothing yet\n"))
	assert.ErrorContains(t, err, "script.yaml:1:1: the script has no models")
	_, err = script.New(path + ".gone")
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestTheOutputLimitCutsATurn(t *testing.T) {
	player := open(t, write(t, `m: [{text: "aéééb ok.", calls: [{tool: post, with: {n: 12345}}]}]`))
	text := pt.Text("aéééb ok.")
	for limit, want := range map[int32]*gatewayv1.Completion{
		1: {Message: pt.Assistant(pt.Text("aé")), FinishReason: pt.Length},
		3: {Message: pt.Assistant(text), FinishReason: pt.Length},
		4: {Message: pt.Assistant(text, pt.Malformed("call_0_0", "post", `{"n"`)), FinishReason: pt.ToolCalls},
		6: {Message: pt.Assistant(text, pt.Call("call_0_0", "post", `{"n":12345}`)), FinishReason: pt.ToolCalls},
	} {
		request := pt.Ask()
		request.Prompt.Options = &gatewayv1.Options{MaxOutputTokens: &limit}
		got, err := player.Generate(t.Context(), request, &pt.Watcher{})
		require.NoError(t, err)
		assert.EqualValues(t, limit, got.GetUsage().GetOutputTokens())
		got.Usage = nil
		pt.AssertEqual(t, want, got)
	}
}
