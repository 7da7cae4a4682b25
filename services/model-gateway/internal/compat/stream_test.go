package compat

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/chat"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
	"github.com/runmesh/runmesh/services/model-gateway/internal/route"
)

func TestAnotherModelMayTakeOverUntilTheClientHasText(t *testing.T) {
	m := model(func(request route.Request, audience route.Audience) (*gatewayv1.Completion, error) {
		audience.ToolInput(0, "{")
		assert.True(t, audience.Reset())
		audience.Text("first")
		if !audience.Reset() {
			return nil, provider.Errorf(provider.Transient, "it broke off")
		}
		return says(pt.Text("second"))(request, audience)
	})
	for path, end := range map[string]string{chatPath: `data: {"error"`, responsesPath: "event: response.failed", messagesPath: "event: error"} {
		body := m.post(t, path, whole).body()
		assert.Contains(t, body, "second")
		assert.NotContains(t, body, "first")

		reply := m.post(t, path, streamed)
		assert.Equal(t, 200, reply.status())
		assert.Regexp(t, `(?s)"first".*\n`+end+`[^\n]*\n?[^\n]*it broke off[^\n]*\n\n$`, reply.body())
	}
}

func TestFencedJSONIsSentWithoutItsFence(t *testing.T) {
	reply := model(func(_ route.Request, audience route.Audience) (*gatewayv1.Completion, error) {
		audience.Text("```json\n")
		audience.Text("{}\n```")
		return answer(pt.Text("{}")), nil
	}).post(t, chatPath, question+`,"stream":true,"response_format":{"type":"json_object"}}`)
	assert.Contains(t, reply.body(), `"content":"{}"`)
	assert.NotContains(t, reply.body(), "`")
}

// watch starts a stream whose client takes a piece only when the test does.
func watch(t *testing.T) (*stream, chan string) {
	call, err := chat.Read([]byte(streamed))
	require.NoError(t, err)
	pieces := make(chan string)
	s := startStream(call, &reply{headers: map[string]string{}, send: func(piece *gatewayv1.ExchangeResponse) error {
		pieces <- string(piece.GetBody())
		return nil
	}}, keepAliveInterval)
	t.Cleanup(s.stop)
	return s, pieces
}

func TestPiecesThatComeDuringASendShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, pieces := watch(t)
		s.Text("one")
		synctest.Wait()
		s.Text("two")
		s.Text("three")
		assert.NotContains(t, <-pieces, "two")
		assert.Regexp(t, `(?s)two.*three`, <-pieces)
	})
}

func TestASlowClientMakesTheModelWait(t *testing.T) {
	s, pieces := watch(t)
	go func() {
		for range 1000 {
			s.Text(strings.Repeat("~", 100))
		}
	}()
	for got := 0; got < 100_000; {
		piece := <-pieces
		assert.Less(t, len(piece), backlog+1000)
		got += strings.Count(piece, "~")
	}
}

func TestALongToolCallKeepsTheStreamAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, pieces := watch(t)
		select {
		case piece := <-pieces:
			t.Fatal("sent before a model spoke:", piece)
		case <-time.After(10 * keepAliveInterval):
		}
		s.ToolInput(0, "{")
		assert.Contains(t, <-pieces, ": keep-alive")
		assert.True(t, s.Reset())
	})
}

func BenchmarkAnExchange(b *testing.B) {
	m := model(func(_ route.Request, audience route.Audience) (*gatewayv1.Completion, error) {
		for range 20 {
			audience.Text("word ")
		}
		return answer(pt.Text(strings.Repeat("word ", 20))), nil
	})
	for _, path := range paths {
		for name, request := range map[string]string{"whole": whole, "streamed": streamed} {
			b.Run(path[len("/v1/"):]+"/"+name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					m.post(b, path, request)
				}
			})
		}
	}
}
