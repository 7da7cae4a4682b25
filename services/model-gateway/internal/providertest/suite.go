package providertest

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
)

// Run checks all that every HTTP adapter must do.
func Run(t *testing.T, format Format) {
	for name, test := range map[string]func(*testing.T){
		"answers":                 format.testAnswers,
		"live pieces":             format.testLivePieces,
		"framing":                 format.testFraming,
		"invalid UTF-8":           format.testInvalidUTF8,
		"stable requests":         format.testStableRequests,
		"usage":                   format.testUsage,
		"options":                 format.eachModel(model.testOptions),
		"media":                   format.eachModel(model.testMedia),
		"the output limit":        format.eachModel(model.testOutputLimit),
		"history":                 format.eachModel(model.testHistory),
		"advice on retrying":      format.testAdvice,
		"unbilled":                format.testUnbilled,
		"cancellation":            format.testCancellation,
		"refusals":                format.testRefusals,
		"retry after":             format.testRetryAfter,
		"faults inside a 200":     format.testFaultsInside200,
		"bounds":                  format.testBounds,
		"unreachable":             format.testUnreachable,
		"redirects":               format.testRedirects,
		"the key is never quoted": format.testKeyIsNeverQuoted,
	} {
		t.Run(name, test)
	}
}

func (f Format) testAnswers(t *testing.T) {
	calling := func(reason modelv1.FinishReason, arguments ...string) Turn {
		return Turn{Calls: []TurnCall{{"a", "post", arguments}}, Reason: reason}
	}
	long := strings.Repeat("é", 1<<18)
	for name, c := range map[string]struct {
		turn   Turn
		want   *modelv1.Message
		reason modelv1.FinishReason
		// streamOnly marks what a whole response has no way to say.
		streamOnly bool
		// cut marks arguments that break off.
		cut bool
	}{
		"text":                  {turn: hello, want: Assistant(Text("Hello.")), reason: End},
		"nothing":               {turn: Turn{Reason: End}, want: Assistant(), reason: End},
		"a very long line":      {turn: Turn{Text: []string{long}, Reason: End}, want: Assistant(Text(long)), reason: End},
		"text like an error":    {turn: Turn{Text: []string{"error"}, Reason: End}, want: Assistant(Text("error")), reason: End},
		"the output limit":      {turn: Turn{Text: []string{"Hel"}, Reason: Length}, want: Assistant(Text("Hel")), reason: Length},
		"a refusal":             {turn: Turn{Reason: Refusal}, want: Assistant(), reason: Refusal},
		"calls promised, none":  {turn: Turn{Text: hello.Text, Reason: ToolCalls}, want: Assistant(Text("Hello.")), reason: End},
		"a call said to end":    {turn: calling(End, `{"n":1}`), want: Assistant(Call("a", "post", `{"n":1}`)), reason: ToolCalls},
		"no arguments":          {turn: calling(ToolCalls), want: Assistant(Call("a", "post", `{}`)), reason: ToolCalls},
		"arguments of a list":   {turn: calling(ToolCalls, `[1]`), want: Assistant(Malformed("a", "post", `[1]`)), reason: ToolCalls},
		"arguments never begun": {turn: calling(Length), want: Assistant(), reason: Length, cut: true},
		"arguments cut short": {
			turn: calling(Length, `{"n":`), want: Assistant(Malformed("a", "post", `{"n":`)), reason: ToolCalls, streamOnly: true, cut: true,
		},
		"exact arguments": {
			turn: calling(ToolCalls, `{"z": 90071992547`, `40993, "a": 1.10, "s": "<é>"}`),
			want: Assistant(Call("a", "post", `{"z":9007199254740993,"a":1.10,"s":"<é>"}`)), reason: ToolCalls,
		},
		"calls that share an id": {
			turn: Turn{Calls: []TurnCall{{"a", "post", []string{`{"n":1}`}}, {"a", "post", []string{`{"n":2}`}}}, Reason: ToolCalls},
			want: Assistant(Call("a", "post", `{"n":1}`), Call("a", "post", `{"n":2}`)), reason: ToolCalls,
		},
		"calls that lack ids or a name": {
			turn: Turn{Text: hello.Text, Calls: []TurnCall{{"", "one", nil}, {"", "one", nil}, {"c", "", []string{"{}"}}}, Reason: ToolCalls},
			want: Assistant(Text("Hello."), Call("call_0_0", "one", "{}"), Call("call_0_1", "one", "{}"), Call("c", "unnamed", "{}")), reason: ToolCalls,
		},
	} {
		if c.cut && f.WholeArguments {
			continue
		}
		answers := map[string]http.HandlerFunc{"streamed": f.Says(c.turn)}
		if !c.streamOnly {
			answers["whole"] = Reply(http.StatusOK, f.Whole(c.turn))
		}
		for form, answer := range answers {
			t.Run(name+"/"+form, func(t *testing.T) {
				got, err := f.Generate(t, answer)
				require.NoError(t, err)
				AssertEqual(t, &gatewayv1.Completion{Message: c.want, FinishReason: c.reason, Usage: f.usage()}, got)
			})
		}
	}
}

func (f Format) testUsage(t *testing.T) {
	got, err := f.Generate(t, f.Says(Turn{Text: hello.Text, Reason: End, Usage: UsageFirst}))
	require.NoError(t, err)
	AssertEqual(t, f.usage(), got.GetUsage())

	got, err = f.Generate(t, f.Says(Turn{Text: hello.Text, Reason: End, Usage: UsageNever}))
	require.NoError(t, err)
	assert.Nil(t, got.GetUsage())
}

func (f Format) testLivePieces(t *testing.T) {
	turn := Turn{
		Thinking: []string{"Let me ", "see."}, Text: []string{"One", "", " moment."}, Reason: ToolCalls,
		Calls: []TurnCall{{"a", "post", []string{`{"n"`, `:1}`}}, {"b", "post", []string{`{"n":2}`}}},
	}
	content, finish, end := f.Stream(turn)
	// The server goes on only once the watcher has heard from it.
	heard, hear := context.WithCancel(t.Context())
	wait := func(http.ResponseWriter, *http.Request) { <-heard.Done() }
	server := Serve(t, Then(Stream(content...), Then(wait, Stream(slices.Concat(finish, end)...))))

	watcher := &Watcher{OnText: hear}
	got, err := f.New(server.Endpoint(t, "")).Generate(t.Context(), Ask(), watcher)
	require.NoError(t, err)
	assert.Equal(t, turn.Thinking, watcher.Thoughts)
	assert.Equal(t, []string{"One", " moment."}, watcher.Texts)
	assert.Equal(t, map[int]string{0: `{"n":1}`, 1: `{"n":2}`}, watcher.Inputs)
	assert.Equal(t, "Let me see.", got.GetMessage().GetParts()[0].GetThinking().GetText())
}

func (f Format) testFraming(t *testing.T) {
	content, finish, end := f.Stream(hello)
	stream := strings.Join(f.events(hello), "")
	answers := map[string]http.HandlerFunc{
		"CRLF, a byte at a time": Stream(strings.Split(strings.ReplaceAll(stream, "\n", "\r\n"), "")...),
		"CR":                     Stream(strings.ReplaceAll(stream, "\n", "\r")),
		"a byte order mark":      Stream("\ufeff" + stream),
		"comments":               Stream(": hello\n\n" + strings.ReplaceAll(stream, "\n\n", "\n: more\nid: 1\n\n: keep-alive\n\ndata:\n\n")),
		"no space after data":    Stream(strings.ReplaceAll(stream, "data: ", "data:")),
		"data on several lines":  Stream(strings.ReplaceAll(strings.ReplaceAll(stream, "data: {", "data: {\ndata: "), "\n", "\r\n")),
		"no last line end":       Stream(strings.TrimSpace(strings.Join(slices.Concat(content, finish), ""))),
		"a stream called JSON":   Reply(http.StatusOK, stream, "Content-Type", "application/json"),
		"JSON called a stream":   Stream("\n\n" + strings.Replace(f.Whole(hello), "{", "{\n\n", 1)),
	}
	if len(end) > 0 {
		answers["left open after the end"], answers["broken after the end"] = Then(Stream(stream), Hang), Then(Stream(stream), Break)
	}
	for name, answer := range answers {
		t.Run(name, func(t *testing.T) {
			got, err := f.Generate(t, answer)
			require.NoError(t, err)
			AssertEqual(t, Assistant(Text("Hello.")), got.GetMessage())
		})
	}
}

func (f Format) testInvalidUTF8(t *testing.T) {
	turn := Turn{Text: []string{"a¿"}, Calls: []TurnCall{{"id¿", "post¿", []string{`{"s":"¿"}`}}}, Reason: ToolCalls}
	for _, body := range []string{strings.Join(f.events(turn), ""), f.Whole(turn)} {
		got, err := f.Generate(t, Stream(strings.ReplaceAll(body, "¿", "\xff")))
		require.NoError(t, err)
		AssertEqual(t, Assistant(Text("a\ufffd"), Call("id\ufffd", "post\ufffd", "{\"s\":\"\ufffd\"}")), got.GetMessage())
	}
}

func (f Format) testCancellation(t *testing.T) {
	content, _, _ := f.Stream(hello)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := f.New(Serve(t, Then(Stream(content...), Hang)).Endpoint(t, "")).Generate(ctx, Ask(), &Watcher{OnText: cancel})
	assert.Equal(t, context.Canceled, err)
}
