package mcp

import (
	"context"
	"encoding/json"
	"strings"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/runmesh/runmesh/internal/jsontext"
)

// exchange follows the requests of one call through the SDK, in their context. The SDK tells neither
// whether a request that failed was sent, nor what a result's exact text was.
type exchange struct {
	// abort ends the call with a cause.
	abort context.CancelCauseFunc
	// answers gets a signal when a response comes.
	answers chan struct{}

	mu  sync.Mutex
	now progress
}

// progress is what is known of an exchange's latest request.
type progress struct {
	// delivered means that the server may have acted on the request.
	delivered bool
	answered  bool
	// continued means that the server answered an earlier request of the exchange.
	continued bool
	result    json.RawMessage
	// refusal is why an HTTP request got no answer, which the SDK would word without its body.
	refusal error
}

// untouched reports whether the server is known to have done nothing.
func (p progress) untouched() bool {
	return !p.delivered && !p.continued
}

type exchangeKey struct{}

func begin(ctx context.Context) (context.Context, *exchange) {
	ctx, abort := context.WithCancelCause(ctx)
	x := &exchange{abort: abort, answers: make(chan struct{}, 1)}
	return context.WithValue(ctx, exchangeKey{}, x), x
}

// exchangeOf returns nil for a message that is not a call.
func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

func (x *exchange) update(change func(*progress)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	change(&x.now)
}

func (x *exchange) state() progress {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.now
}

// text returns the latest result as it came.
func (x *exchange) text() string {
	return strings.ToValidUTF8(string(x.state().result), "\uFFFD")
}

func (x *exchange) answer(result json.RawMessage) {
	x.update(func(p *progress) { p.answered, p.result = true, result })
	select {
	case x.answers <- struct{}{}:
	default:
	}
}

// keepExact puts back the server's own text of structured content and schemas. The SDK decodes them
// into maps, which lose the order of keys, and in a schema round large integers.
func keepExact(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		decoded, err := next(ctx, method, request)
		if err != nil {
			return nil, err
		}
		switch result := decoded.(type) {
		case *sdk.CallToolResult:
			result.StructuredContent = member(exchangeOf(ctx).text(), "structuredContent")
		case *sdk.ListToolsResult:
			tools, _ := jsontext.Items(string(member(exchangeOf(ctx).text(), "tools")))
			for i, tool := range result.Tools {
				if tool != nil && i < len(tools) {
					tool.InputSchema = member(tools[i], "inputSchema")
				}
			}
		}
		return decoded, nil
	}
}

// member returns the value of an object's key, or null.
func member(object, key string) json.RawMessage {
	value := jsontext.Null
	members, _ := jsontext.Members(object)
	for _, member := range members {
		if member.Key == key {
			value = member.Value
		}
	}
	return json.RawMessage(value)
}
