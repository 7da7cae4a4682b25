package responses_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
	"github.com/runmesh/runmesh/services/model-gateway/internal/responses"
)

func TestEventsAreSortedIntoCalls(t *testing.T) {
	const one, two, start = `{"n":1}`, `{"n":2}`, `{"n"`
	a := func(id, arguments string) string { return call(id, "a", "post", arguments) }
	b := func(id, arguments string) string { return call(id, "b", "post", arguments) }
	more := func(index int, id, piece string) string { return delta(arguments, index, id, piece) }
	interleaved := func(i, j int, x, y string) []string {
		return []string{added(i, a(x, "")), added(j, b(y, "")), more(i, x, start), more(j, y, start), more(i, x, ":1}"), more(j, y, ":2}"), completed()}
	}
	inTurn := func(index int, id string) []string {
		return []string{
			added(index, a(id, "")), more(index, id, one), done(index, a(id, one)),
			added(index, b(id, "")), more(index, id, two), done(index, b(id, two)), completed(a(id, one), b(id, two)),
		}
	}
	for name, events := range map[string][]string{
		"interleaved":        interleaved(0, 1, "x", "y"),
		"no index":           interleaved(noIndex, noIndex, "x", "y"),
		"one index for all":  interleaved(0, 0, "x", "y"),
		"no id":              interleaved(0, 1, "", ""),
		"one id for all":     interleaved(0, 1, "x", "x"),
		"no id and no index": inTurn(noIndex, ""),
		"one id, one index":  inTurn(0, "x"),
		"an id for each event": {
			added(0, a("p", "")), added(1, b("q", "")), more(0, "r", one), more(1, "s", two), done(0, a("t", one)), done(1, b("u", two)), completed(a("v", one), b("w", two)),
		},
		"never announced":       {more(0, "x", one), more(1, "y", two), done(0, a("x", one)), done(1, b("y", two)), completed()},
		"only when done":        {done(0, a("x", one)), done(1, b("y", two)), completed()},
		"only at the end":       {completed(a("x", one), b("y", two))},
		"partly at the end":     {added(0, a("x", "")), more(0, "x", start), completed(a("x", one), b("y", two))},
		"an end that lacks one": {done(0, a("x", one)), done(1, b("y", two)), completed(b("y", two))},
		"said twice": {
			added(0, a("x", "")), added(0, a("x", "")), done(0, a("x", one)), done(0, a("x", one)), done(1, b("y", two)), completed(),
		},
		"only in the announcement": {added(0, a("x", one)), added(1, b("y", two)), completed()},
		"only the arguments' end": {
			added(0, a("x", "")), event(arguments+".done", 0, `"item_id":"x","arguments":`+one), done(1, b("y", two)), completed(),
		},
		"among a hosted tool's": {
			done(0, `{"type":"search_call","content":"found"}`), event("search.delta", 0, `"delta":{}`), completed(`{"type":"search_call"}`, a("x", one), b("y", two)),
		},
	} {
		t.Run(name, func(t *testing.T) {
			watcher := &pt.Watcher{}
			got, err := responses.New(pt.Serve(t, pt.Stream(events...)).Endpoint(t, "")).Generate(t.Context(), pt.Ask(), watcher)
			require.NoError(t, err)
			pt.AssertEqual(t, pt.Assistant(pt.Call("a", "post", one), pt.Call("b", "post", two)), got.GetMessage())
			assert.Equal(t, map[int]string{0: one, 1: two}, watcher.Inputs)
		})
	}
}

func TestAnItemsLastWordCountsForMoreThanItsDeltas(t *testing.T) {
	got, err := format.Generate(t, pt.Stream(delta("output_text", 0, "m", "Hu"), done(0, message("m", "Hi.")), completed()))
	require.NoError(t, err)
	pt.AssertEqual(t, pt.Assistant(pt.Text("Hi.")), got.GetMessage())
}

func TestAnAnswerThatUsedUpItsLimitWasCutShort(t *testing.T) {
	adapter := responses.New(pt.Serve(t, format.Says(pt.Turn{Text: []string{"Hi"}, Reason: pt.End})).Endpoint(t, ""))
	for spare, want := range []modelv1.FinishReason{pt.Length, pt.End} {
		request := pt.Ask()
		request.Prompt.Options = &gatewayv1.Options{MaxOutputTokens: new(int32(pt.TurnUsage.GetOutputTokens()) + int32(spare))}
		got, err := adapter.Generate(t.Context(), request, &pt.Watcher{})
		require.NoError(t, err)
		assert.Equal(t, want, got.GetFinishReason())
	}
}

func TestARefusalIsText(t *testing.T) {
	for _, stream := range []string{delta("refusal", 0, "m", "No.") + completed(), completed(`{"type":"message","content":[{"type":"refusal","refusal":"No."}]}`)} {
		got, err := format.Generate(t, pt.Stream(stream))
		require.NoError(t, err)
		pt.AssertEqual(t, &gatewayv1.Completion{Message: pt.Assistant(pt.Text("No.")), FinishReason: pt.Refusal}, got)
	}
}

func TestAResponseThatFailedIsNoAnswer(t *testing.T) {
	hi := delta("output_text", 0, "m", "Hi")
	for _, c := range []struct {
		body, phrase string
		class        provider.Class
	}{
		{hi + event("failed", noIndex, `"response":{"status":"failed","error":{"code":"server_error","message":"It broke."}}`), "It broke.", provider.Transient},
		{event("failed", noIndex, `"response":{"status":"failed","error":{"code":"invalid_prompt","message":"Not that."}}`), "Not that.", provider.BadRequest},
		{hi + event("failed", noIndex, `"response":{}`), "failed", provider.Transient},
		{hi + pt.Events(`{"type":"error","code":"rate_limit_exceeded","message":"Slow down."}`)[0], "Slow down.", provider.Transient},
		{hi + pt.Events("[DONE]")[0], "ended before", provider.Transient},
		{`{"object":"response","status":"cancelled","output":[]}`, "cancelled", provider.Transient},
		{`{"object":"response","status":"queued","output":[]}`, "ended before", provider.Transient},
	} {
		_, err := format.Generate(t, pt.Stream(c.body))
		pt.AssertFailure(t, err, c.class, c.phrase)
	}
}

func inputOf(t *testing.T, messages ...*modelv1.Message) string {
	body := provider.KeywordsOf(format.Sent(t, pt.Ask(messages...)).Body)
	return body.Get("input")
}

func TestReasoningGoesBackWithTheItemsThatFollowedIt(t *testing.T) {
	const said = `{"type":"message","role":"assistant","id":"msg_1","phase":"commentary","status":"completed","content":[{"type":"output_text","text":"So.","annotations":[]}]}`
	thought, called := reasoning("rs_1", "d2hvbGU=", "One.", "Two."), call("fc_1", "a", "post", "{}")
	got, err := format.Generate(t, pt.Stream(
		added(0, reasoning("rs_1", "cGFydA==")), done(0, thought), done(1, said), done(2, called), done(3, reasoning("rs_2", "bGFzdA==")),
		completed(reasoning("rs_1", "YWdhaW4=", "One.", "Two."), said, called, reasoning("rs_2", "bGFzdA==")),
	))
	require.NoError(t, err)
	turn := got.GetMessage()
	assert.Equal(t, "One.\n\nTwo.", turn.GetParts()[0].GetThinking().GetText())
	assert.JSONEq(t, "["+thought+","+said+","+called+"]", inputOf(t, turn))

	assert.JSONEq(t, `[{"type":"message","role":"assistant","phase":"commentary","content":"So."},{"type":"function_call","call_id":"a","name":"post","arguments":"{}"}]`,
		inputOf(t, pt.Assistant(append([]*modelv1.Part{pt.Thinking(&modelv1.Thinking{Text: "Only a summary."})}, turn.GetParts()[1:]...)...)))
	assert.NotRegexp(t, `(?s)rs_1.*rs_1|msg_1.*msg_1|fc_1.*fc_1`, inputOf(t, turn, turn))
}

func TestRequest(t *testing.T) {
	const schema = `{"type":"object","properties":{},"additionalProperties":false}`
	user := pt.User("Go.")
	user.Parts = append(user.Parts,
		pt.Media(&modelv1.Media{MimeType: "application/pdf", Name: "a", Data: []byte("PDF")}), pt.Media(&modelv1.Media{MimeType: "application/pdf", Url: "https://example.com/b"}))
	request := pt.Ask(pt.System("Be brief."), user, pt.Assistant(pt.Call("a", "post", "{}")),
		pt.Results(&modelv1.ToolResult{CallId: "a", Media: []*modelv1.Media{{MimeType: "image/png", Data: []byte("PNG")}}}))
	request.Prompt.Tools = []*gatewayv1.Tool{{Name: "post"}}
	request.Prompt.Options = &gatewayv1.Options{
		MaxOutputTokens: new(int32(5)), Temperature: new(0.0), Seed: new(int64(1)), Thinking: &gatewayv1.Thinking{Effort: "max"}, ParallelToolCalls: new(false),
		ToolChoice: gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED, RequiredTool: "post", JsonOutput: &gatewayv1.JsonOutput{Schema: &corev1.Json{Text: schema}},
	}
	got := format.Sent(t, request)
	assert.Equal(t, "/responses", got.URI)
	assert.JSONEq(t, `{
		"model": "m", "store": false, "stream": true, "include": ["reasoning.encrypted_content"],
		"max_output_tokens": 5, "temperature": 0, "reasoning": {"effort": "max", "summary": "auto"},
		"tools": [{"type": "function", "name": "post", "parameters": {"type": "object", "properties": {}}, "strict": false}],
		"tool_choice": {"type": "function", "name": "post"}, "parallel_tool_calls": false,
		"text": {"format": {"type": "json_schema", "name": "answer", "schema": `+schema+`, "strict": true}},
		"input": [
			{"type": "message", "role": "system", "content": "Be brief."},
			{"type": "message", "role": "user", "content": [
				{"type": "input_text", "text": "Go."},
				{"type": "input_file", "filename": "a.pdf", "file_data": "data:application/pdf;base64,UERG"},
				{"type": "input_file", "file_url": "https://example.com/b"}]},
			{"type": "function_call", "call_id": "a", "name": "post", "arguments": "{}"},
			{"type": "function_call_output", "call_id": "a", "output": [{"type": "input_image", "image_url": "data:image/png;base64,UE5H", "detail": "auto"}]}]}`, got.Body)
}

func TestWhatTheCallerDidNotAskForIsGivenUpOnce(t *testing.T) {
	refuse := func(words string) http.HandlerFunc {
		return pt.Reply(http.StatusBadRequest, format.Error("invalid_request_error", words))
	}
	server := pt.Serve(t, refuse("Encrypted content is not supported with this model."), refuse("You must be verified to generate reasoning summaries."))
	request := pt.Ask()
	request.Prompt.Options = &gatewayv1.Options{Thinking: &gatewayv1.Thinking{Effort: "low"}}
	_, err := responses.New(server.Endpoint(t, "")).Generate(t.Context(), request, &pt.Watcher{})
	pt.AssertFailure(t, err, provider.BadRequest, "verified")
	require.Len(t, server.Requests(), 3)
	assert.Contains(t, server.Requests()[2].Body, `"reasoning":{"effort":"low"}`)
	assert.NotContains(t, server.Requests()[2].Body, "include")
}
