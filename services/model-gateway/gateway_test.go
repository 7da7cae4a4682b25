package modelgateway

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

// gateway is a running service, as a scheduler and a watcher see it.
type gateway struct {
	t      *testing.T
	ctx    context.Context
	conn   *grpc.ClientConn
	deltas *nats.Subscription
	calls  int
}

func start(t *testing.T, configText string, env map[string]string) *gateway {
	loaded, err := load(t, configText)
	require.NoError(t, err)
	mesh := meshtest.New(t)
	mesh.Config.Models = loaded.Models
	node := mesh.Node()
	meshtest.Go(t, func(ctx context.Context) error {
		return Run(ctx, Config{Node: node, Getenv: func(name string) string { return env[name] }})
	})

	g := &gateway{t: t, ctx: mesh.AsService(t.Context()), conn: meshtest.Dial(t, node.Listener)}
	g.deltas, err = mesh.JetStream.Conn().SubscribeSync(topology.DeltaSubject("default", "run"))
	require.NoError(t, err)
	// A ticket that is older than the service starts nothing.
	_, err = grpc_health_v1.NewHealthClient(g.conn).Check(g.ctx, &grpc_health_v1.HealthCheckRequest{}, grpc.WaitForReady(true))
	require.NoError(t, err)
	return g
}

func (g *gateway) request(model string, messages ...*modelv1.Message) *gatewayv1.GenerateRequest {
	g.calls++
	call := &eventv1.Call{Id: fmt.Sprint(g.calls), Attempt: 1}
	ticket := &effectv1.Ticket{Tenant: "default", RunId: "run", Call: call, IssueTime: timestamppb.Now()}
	return &gatewayv1.GenerateRequest{Ticket: ticket, Model: model, Prompt: pt.Ask(messages...).Prompt}
}

func (g *gateway) send(request *gatewayv1.GenerateRequest) (*gatewayv1.GenerateResponse, error) {
	return gatewayv1.NewModelServiceClient(g.conn).Generate(g.ctx, request)
}

func (g *gateway) generate(model string) *gatewayv1.GenerateResponse {
	response, err := g.send(g.request(model))
	require.NoError(g.t, err)
	return response
}

// liveText returns the text that has been published, which is all there once a call has returned.
func (g *gateway) liveText() string {
	count, _, err := g.deltas.Pending()
	require.NoError(g.t, err)
	var text strings.Builder
	for range count {
		message, err := g.deltas.NextMsgWithContext(g.ctx)
		require.NoError(g.t, err)
		var delta effectv1.LiveDelta
		require.NoError(g.t, proto.Unmarshal(message.Data, &delta))
		text.WriteString(delta.GetEvent().GetDeltaText().GetText())
	}
	return text.String()
}

func begins(text string) http.HandlerFunc {
	return pt.Stream(pt.Events(`{"choices":[{"delta":{"content":"` + text + `"}}]}`)...)
}

func says(text string) http.HandlerFunc {
	return pt.Then(begins(text), pt.Stream(pt.Events(`{"usage":{"prompt_tokens":5,"completion_tokens":3}}`, "[DONE]")...))
}

// pair is the config of the providers first and second, and of the alias both.
func pair(first, second *pt.Server) string {
	return fmt.Sprintf(`models:
  providers:
    first: {kind: openai, base_url: %q}
    second: {kind: openai, base_url: %q}
  aliases: {both: [first/m, second/org/m]}`, first.URL, second.URL)
}

// closedPort returns a loopback address that refuses connections, and holds it so that nobody
// else can listen there during the test.
func closedPort(t *testing.T) string {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = syscall.Close(socket) })
	require.NoError(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := syscall.Getsockname(socket)
	require.NoError(t, err)
	return fmt.Sprintf("127.0.0.1:%d", address.(*syscall.SockaddrInet4).Port)
}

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
	assert.Equal(t, "From the f", g.liveText(), "watchers must not get two answers in one")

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
