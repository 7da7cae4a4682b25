// Package compat answers the clients of OpenAI's and Anthropic's APIs from any model.
package compat

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/modelhttp"
	"github.com/runmesh/runmesh/services/internal/tokens"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/chat"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/dialect"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/messages"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/responses"
	"github.com/runmesh/runmesh/services/model-gateway/internal/route"
)

var readers = map[string]dialect.Reader{
	modelhttp.ChatPath:        chat.Read,
	modelhttp.ResponsesPath:   responses.Read,
	modelhttp.MessagesPath:    messages.Read,
	modelhttp.CountTokensPath: messages.Read,
}

// Router is what the service needs of a route.Router.
type Router interface {
	Generate(context.Context, route.Request, route.Audience) (*gatewayv1.Completion, *modelv1.CallRecord, error)
	Names(*gatewayv1.Caller) []string
}

type service struct {
	gatewayv1.UnimplementedCompatServiceServer

	router Router
}

// New returns the CompatService.
func New(router Router) gatewayv1.CompatServiceServer {
	return &service{router: router}
}

func (s *service) Exchange(request *gatewayv1.ExchangeRequest, client gatewayv1.CompatService_ExchangeServer) error {
	path := request.GetPath()
	reply := &reply{
		send: client.Send, headers: map[string]string{},
		dialect: modelhttp.DialectOf(path, request.GetHeaders()[modelhttp.VersionHeader]),
	}
	read := readers[path]
	switch {
	case strings.HasPrefix(path, modelhttp.ModelsPath):
		return reply.models(s.router.Names(request.GetCaller()), strings.TrimPrefix(path[len(modelhttp.ModelsPath):], "/"))
	case read == nil:
		return reply.fail(&modelhttp.Error{Status: http.StatusNotFound, Message: "there is no route " + strconv.Quote(path)})
	}

	call, err := read(request.GetBody())
	// The call may last for minutes, and its prompt has all that it needs.
	request.Body = nil
	switch {
	case err != nil:
		return reply.fail(err)
	case path == modelhttp.CountTokensPath:
		reply.headers[estimateHeader] = "true"
		return reply.whole(http.StatusOK, dialect.Object{"input_tokens": tokens.Estimate(call.Prompt)})
	default:
		return s.generate(client.Context(), request.GetCaller(), call, reply)
	}
}

func (s *service) generate(ctx context.Context, caller *gatewayv1.Caller, call *dialect.Call, reply *reply) error {
	var audience route.Audience = nobody{}
	var live *stream
	if call.Stream {
		live = startStream(call, reply, keepAliveInterval)
		defer live.stop()
		audience = live
	}
	completion, record, err := s.router.Generate(ctx, route.Request{Caller: caller, Model: call.Model, Prompt: call.Prompt}, audience)
	if call.Stream {
		live.stop()
	}
	reply.describe(record, completion)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && call.Stream:
		return live.fail(err)
	case err != nil:
		return reply.fail(err)
	case call.Stream:
		return live.end(dialect.NewAnswer(call.Prompt, completion))
	default:
		return reply.whole(http.StatusOK, call.Writer.Whole(dialect.NewAnswer(call.Prompt, completion)))
	}
}

// nobody follows a call whose client waits for the whole answer.
type nobody struct{}

func (nobody) Text(string)           {}
func (nobody) Thinking(string)       {}
func (nobody) ToolInput(int, string) {}
func (nobody) Reset() bool           { return true }
