package modelgateway

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

func TestAnAttemptIsMadeOnceAndStreamed(t *testing.T) {
	server := pt.Serve(t, says("Hello."))
	g := start(t, pair(server, server), nil)

	// The prompt is larger than any public request may be.
	request := g.request("first/m", pt.User(strings.Repeat("x", 10<<20)))
	want := &gatewayv1.Completion{Message: pt.Assistant(pt.Text("Hello.")), FinishReason: pt.End, Usage: &corev1.Usage{InputTokens: 5, OutputTokens: 3}}
	want.Message.Model = "first/m"
	for range 2 {
		response, err := g.send(request)
		require.NoError(t, err)
		pt.AssertEqual(t, want, response.GetCompletion())
	}
	assert.Equal(t, "Hello.", g.liveText())
	require.Len(t, server.Requests(), 1)
	assert.NotContains(t, server.Requests()[0].Header, "Authorization")
}

func TestReleaseHangsUpOnTheProvider(t *testing.T) {
	hungUp := make(chan struct{})
	server := pt.Serve(t, pt.Then(pt.Then(begins("Hel"), pt.Hang), func(http.ResponseWriter, *http.Request) { close(hungUp) }))
	spare := pt.Serve(t, says("Hello."))
	g := start(t, pair(server, spare), nil)

	request, result := g.request("both"), make(chan error)
	go func() {
		_, err := g.send(request)
		result <- err
	}()
	_, err := g.deltas.NextMsgWithContext(g.ctx)
	require.NoError(t, err)
	_, err = effectv1.NewEffectServiceClient(g.conn).Release(g.ctx, &effectv1.ReleaseRequest{Ticket: request.GetTicket()})
	require.NoError(t, err)

	<-hungUp
	assert.Equal(t, codes.NotFound, status.Code(<-result))
	assert.Empty(t, spare.Requests())
}

func TestAnAliasMovesOnAfterATransientFailure(t *testing.T) {
	first := pt.Serve(t, pt.Reply(http.StatusServiceUnavailable, "down"), pt.Then(begins("From the f"), pt.Break), pt.Reply(http.StatusBadRequest, "no"))
	second := pt.Serve(t, says("From the second."))
	g := start(t, pair(first, second), nil)

	assert.Equal(t, "second/org/m", g.generate("both").GetCompletion().GetMessage().GetModel())
	assert.Contains(t, second.Requests()[0].Body, `"model":"org/m"`)
	assert.Equal(t, "From the second.", g.liveText())

	assert.Equal(t, "From the second.", g.generate("both").GetCompletion().GetMessage().GetParts()[0].GetText())
	assert.Equal(t, "From the f<reset>From the second.", g.liveText())

	assert.Contains(t, g.generate("both").GetFailure().GetError().GetMessage(), "400")
	assert.Len(t, second.Requests(), 2, "a lasting failure ends the attempt")
}

func TestAnAliasThatFailsNamesEveryCause(t *testing.T) {
	first := pt.Serve(t, pt.Reply(http.StatusTooManyRequests, "slow down", "Retry-After", "30"))
	second := pt.Serve(t, pt.Reply(http.StatusUnauthorized, "who?"), pt.Reply(http.StatusTooManyRequests, "", "Retry-After", "3"))
	g := start(t, pair(first, second), nil)

	failure := g.generate("both").GetFailure()
	assert.Regexp(t, `^first/m: .*"slow down"; then second/org/m: .*"who\?"; no key was sent; .*api_key_env`, failure.GetError().GetMessage())
	assert.True(t, failure.GetTransient(), "the first model may come back")
	assert.Equal(t, 30*time.Second, failure.GetRetryAfter().AsDuration())
	assert.Equal(t, 3*time.Second, g.generate("both").GetFailure().GetRetryAfter().AsDuration())
	assert.Len(t, first.Requests(), 1, "it has asked to be left alone")
}

func TestBuiltInProvidersWorkFromTheirVariables(t *testing.T) {
	server := pt.Serve(t, says("one"), pt.Reply(http.StatusOK, `{"type":"message","content":[{"type":"text","text":"two"}]}`), says("three"))
	g := start(t, "", map[string]string{
		"OPENAI_BASE_URL": server.URL + "/openai/v1", "OPENAI_API_KEY": "first-key\r\n",
		"ANTHROPIC_BASE_URL": server.URL + "/anthropic", "ANTHROPIC_API_KEY": `"second-key"`,
		"OLLAMA_HOST": strings.TrimPrefix(server.URL, "http://"),
	})
	for _, model := range []string{"openai/m", "anthropic/m", "ollama/m:1b"} {
		assert.Equal(t, model, g.generate(model).GetCompletion().GetMessage().GetModel())
	}
	var seen []string
	for _, request := range server.Requests() {
		seen = append(seen, request.URI+" "+request.Header.Get("Authorization")+request.Header.Get("X-Api-Key"))
	}
	assert.Equal(t, []string{"/openai/v1/chat/completions Bearer first-key", "/anthropic/v1/messages second-key", "/v1/chat/completions "}, seen)
}

func TestEachFailureNamesItsCauseAndItsFix(t *testing.T) {
	server, closed := pt.Serve(t, pt.Reply(http.StatusUnauthorized, `{"error":{"message":"Who is secret-key?"}}`)), closedPort(t)
	g := start(t, fmt.Sprintf(`models:
  providers:
    keyless: {kind: openai, base_url: %[1]q, api_key_env: UNSET_KEY}
    refused: {kind: anthropic, base_url: %[1]q, api_key_env: OLD_KEY}
    garbled: {kind: openai, base_url: %[1]q, api_key_env: TWO_KEYS}
  aliases: {default: [refused/m]}`, server.URL),
		map[string]string{"OLD_KEY": "secret-key", "TWO_KEYS": "a\nb", "OPENAI_BASE_URL": server.URL, "ANTHROPIC_BASE_URL": "nonsense", "OLLAMA_HOST": closed})

	for _, c := range []struct{ model, kind, message string }{
		{"keyless/m", "engine", "keyless/m: the provider has no key; set UNSET_KEY in the server's environment, and restart the server"},
		{"garbled/m", "engine", "garbled/m: TWO_KEYS holds a line break or another character that no key has; set it to the key alone"},
		{"default", "engine", `refused/m: URL/v1/messages answered 401 Unauthorized: "Who is [key]?"; the key was refused; check OLD_KEY in the server's environment`},
		{"openai/m", "engine", `openai/m: URL/chat/completions answered 401 Unauthorized: "Who is secret-key?"; no key was sent; set OPENAI_API_KEY in the server's environment`},
		{"anthropic/m", "engine", "anthropic/m: ANTHROPIC_BASE_URL is not an http or https URL; write it like http://127.0.0.1:8080/v1"},
		{"defalt", "workflow", `the model "defalt" is neither PROVIDER/MODEL nor an alias in models.aliases; did you mean "default"?`},
		{"refuse/m", "workflow", `the provider "refuse" is not in models.providers; did you mean "refused"?`},
		{"refused/", "workflow", `"refused/" is not of the form PROVIDER/MODEL`},
	} {
		want := &corev1.Error{Kind: c.kind, Code: "model_failed", Message: strings.Replace(c.message, "URL/", server.URL+"/", 1)}
		if c.kind == "engine" {
			want.Subsystem = "model-gateway"
		}
		pt.AssertEqual(t, &effectv1.Failure{Error: want}, g.generate(c.model).GetFailure())
	}
	assert.Len(t, server.Requests(), 2)

	failure := g.generate("ollama/m").GetFailure()
	assert.True(t, failure.GetTransient())
	assert.Regexp(t, `^ollama/m: cannot reach http://`+closed+`/v1/chat/completions \(.*\); check that the server is running and that OLLAMA_HOST is right$`,
		failure.GetError().GetMessage())
}

func TestAScriptCanStandInForABuiltInProvider(t *testing.T) {
	path := filepath.Join(t.TempDir(), "script.yaml")
	require.NoError(t, os.WriteFile(path, []byte("m: [{text: 'You said: ${{ prompt }}'}]"), 0o600))
	g := start(t, fmt.Sprintf("models: {providers: {openai: {kind: script, file: %q}}}", path), nil)
	assert.Equal(t, "openai/m", g.generate("openai/m").GetCompletion().GetMessage().GetModel())
	assert.Equal(t, "You said: Go.", g.liveText())
}

func TestAScriptWithMistakesStopsTheStart(t *testing.T) {
	loaded, err := load(t, "models: {providers: {demo: {kind: script, file: script.yaml}}}")
	require.NoError(t, err)
	path := filepath.Join(loaded.Dir, "script.yaml")
	require.NoError(t, os.WriteFile(path, []byte("m:\n  - {text: Hi., dealy: 1s}\n"), 0o600))

	node := meshtest.New(t).Node()
	node.Config = loaded
	err = Run(t.Context(), Config{Node: node, Getenv: func(string) string { return "" }})
	assert.EqualError(t, err, path+`:2:17: unknown key "dealy"; did you mean "delay"?`)
}

func hops(record *modelv1.CallRecord) []string {
	var route []string
	for _, hop := range record.GetRoute() {
		route = append(route, hop.GetModel()+" "+strings.TrimPrefix(hop.GetOutcome().String(), "CALL_OUTCOME_"))
	}
	return route
}

func TestAnOpenBreakerPutsItsModelLast(t *testing.T) {
	down := pt.Reply(http.StatusServiceUnavailable, "down")
	first, second := pt.Serve(t, down, down, says("Back.")), pt.Serve(t, says("a"), says("b"), says("c"), down)
	g := start(t, pair(first, second)+"\n  breaker: {failures: 2, cooldown: 1h}", nil)

	for _, want := range [][]string{
		{"first/m FAILED", "second/org/m SUCCEEDED"},
		{"first/m FAILED", "second/org/m SUCCEEDED"},
		{"first/m REFUSED", "second/org/m SUCCEEDED"},
		{"first/m REFUSED", "second/org/m FAILED", "first/m SUCCEEDED"},
		{"first/m SUCCEEDED"},
	} {
		assert.Equal(t, want, hops(g.generate("both").GetRecord()))
	}
}

func TestAnAliasPassesOverAModelThatLacksACapability(t *testing.T) {
	first, second := pt.Serve(t, says("Blind.")), pt.Serve(t, says("A cat."))
	g := start(t, pair(first, second)+"\n  capabilities: {first/*: {images: false}}", nil)
	picture := pt.Shown(pt.Media(&modelv1.Media{MimeType: "image/png", Data: []byte("png")}))

	assert.Equal(t, []string{"first/m REFUSED", "second/org/m SUCCEEDED"}, hops(g.must(g.request("both", picture)).GetRecord()))
	assert.Contains(t, g.must(g.request("first/m", picture)).GetFailure().GetError().GetMessage(), "images")
	assert.Empty(t, first.Requests())
}

func TestACallerIsHeldToItsModels(t *testing.T) {
	server := pt.Serve(t, says("Hello."))
	g := start(t, pair(server, server), nil)
	for model, allowed := range map[string]bool{"both": true, "second/org/m": true, "first/m": false} {
		request := g.request(model)
		request.Caller = &gatewayv1.Caller{Tenant: "default", Models: []string{"both", "second/*"}}
		assert.Equal(t, allowed, g.must(request).GetCompletion() != nil, model)
	}
}

func TestOddButReadableAnswers(t *testing.T) {
	fragment := func(id, arguments string) string {
		return fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":%q,"function":{"name":"post","arguments":%q}}]}}]}`, id, arguments)
	}
	const more = `{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"{\"n\":1}"}}]}}]}`
	for name, c := range map[string]struct {
		events []string
		want   *modelv1.Part
	}{
		"null arguments":       {[]string{fragment("a", "null")}, pt.Call("a", "post", "{}")},
		"a placeholder first":  {[]string{fragment("a", "{}"), more}, pt.Call("a", "post", `{"n":1}`)},
		"an id for each piece": {[]string{fragment("a", `{"n"`), fragment("b", ":1}")}, pt.Call("a", "post", `{"n":1}`)},
		"message beside delta": {[]string{`{"choices":[{"delta":{},"message":{"content":"Hi."}}],"usage":{"prompt_tokens":5.0}}`}, pt.Text("Hi.")},
	} {
		t.Run(name, func(t *testing.T) {
			server := pt.Serve(t, pt.Stream(pt.Events(append(c.events, "[DONE]")...)...))
			got := start(t, pair(server, server), nil).generate("first/m").GetCompletion().GetMessage()
			pt.AssertEqual(t, pt.Assistant(c.want), pt.Assistant(got.GetParts()...))
		})
	}
}
