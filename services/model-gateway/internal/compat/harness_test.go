package compat

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/modelhttp"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
	"github.com/runmesh/runmesh/services/model-gateway/internal/route"
)

const (
	chatPath, responsesPath, messagesPath = modelhttp.ChatPath, modelhttp.ResponsesPath, modelhttp.MessagesPath

	// question is a request in every dialect at once.
	question       = `{"model":"m","input":"Hi","messages":[{"role":"user","content":"Hi"}]`
	whole          = question + `}`
	streamed       = question + `,"stream":true,"stream_options":{"include_usage":true}}`
	exactArguments = `{"z":9007199254740993,"a":"<é>"}`
)

var paths = []string{chatPath, responsesPath, messagesPath}

// model stands for all that is behind the router.
type model func(route.Request, route.Audience) (*gatewayv1.Completion, error)

func (m model) Generate(_ context.Context, request route.Request, audience route.Audience) (*gatewayv1.Completion, *modelv1.CallRecord, error) {
	completion, err := m(request, audience)
	return completion, &modelv1.CallRecord{Id: "record", Usage: completion.GetUsage()}, err
}

func (model) Names(*gatewayv1.Caller) []string { return []string{"default", "p/m"} }

func answer(parts ...*modelv1.Part) *gatewayv1.Completion {
	completion := &gatewayv1.Completion{
		Message: proto.CloneOf(pt.Assistant(parts...)), FinishReason: modelv1.FinishReason_FINISH_REASON_END,
		Usage: &corev1.Usage{InputTokens: 100, OutputTokens: 7, CacheReadTokens: 60, CacheWriteTokens: 30},
	}
	completion.Message.Model = "p/m"
	if len(parts) > 0 && parts[len(parts)-1].GetToolCall() != nil {
		completion.FinishReason = modelv1.FinishReason_FINISH_REASON_TOOL_CALLS
	}
	return completion
}

// says returns a model that streams these parts.
func says(parts ...*modelv1.Part) model {
	return func(_ route.Request, audience route.Audience) (*gatewayv1.Completion, error) {
		for _, part := range parts {
			if text := part.GetText(); text != "" {
				audience.Text(text)
			}
			if text := part.GetThinking().GetText(); text != "" {
				audience.Thinking(text)
			}
		}
		return answer(parts...), nil
	}
}

// client collects a reply.
type client struct {
	grpc.ServerStream
	ctx    context.Context
	pieces []*gatewayv1.ExchangeResponse
}

func (c *client) Context() context.Context { return c.ctx }

func (c *client) Send(piece *gatewayv1.ExchangeResponse) error {
	c.pieces = append(c.pieces, piece)
	return nil
}

func (c *client) status() int               { return int(c.pieces[0].GetStatus()) }
func (c *client) header(name string) string { return c.pieces[0].GetHeaders()[name] }

func (c *client) body() string {
	var body strings.Builder
	for _, piece := range c.pieces {
		body.Write(piece.GetBody())
	}
	return body.String()
}

// changing matches what differs from one reply to the next, and envelopes, which have tests of their own.
var changing = regexp.MustCompile(`([-_])[A-Z2-7]{26}|("created(?:_at)?":)\d+|(runmesh1\.)[\w-]+`)

func (c *client) steadyBody() string { return changing.ReplaceAllString(c.body(), "${1}${2}${3}0") }

// field returns the JSON under some keys of the body.
func (c *client) field(t *testing.T, keys ...string) string {
	value := json.RawMessage(c.body())
	for _, key := range keys {
		var object map[string]json.RawMessage
		var array []json.RawMessage
		if json.Unmarshal(value, &array) == nil {
			value = array[0]
		}
		require.NoError(t, json.Unmarshal(value, &object))
		value = object[key]
	}
	return string(value)
}

func (m model) post(t testing.TB, path, body string) *client {
	c := &client{ctx: t.Context()}
	require.NoError(t, New(m).Exchange(&gatewayv1.ExchangeRequest{Path: path, Body: []byte(body)}, c))
	return c
}

// prompt returns what a model is given for a request.
func prompt(t *testing.T, path, body string) (given *gatewayv1.Prompt) {
	t.Helper()
	reply := model(func(request route.Request, _ route.Audience) (*gatewayv1.Completion, error) {
		given = request.Prompt
		return answer(), nil
	}).post(t, path, body)
	require.Equal(t, 200, reply.status(), reply.body())
	return given
}
