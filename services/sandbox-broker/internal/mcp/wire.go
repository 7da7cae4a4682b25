package mcp

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/fault"
)

// mostAsked bounds a server's own unanswered requests, which the SDK would queue without end.
const mostAsked = 100

// wire lies between the SDK's client and its connection, and tells each exchange what passes.
type wire struct {
	sdk.Connection
	limit units.Size
	// ordered means that all calls share one stream, so that one which is stuck holds up the rest.
	ordered bool
	// blame words an error of the connection's Read.
	blame func(error) error
	// stop frees what is left once the connection is closed.
	stop func()

	// intact ends when the connection breaks, with the reason as its cause.
	intact context.Context
	fail   context.CancelCauseFunc
	// received counts the bytes of a shared stream since its last answer.
	received atomic.Int64
	asked    atomic.Int32
	// version is the protocol version, once it is agreed.
	version atomic.Pointer[string]

	mu      sync.Mutex
	pending map[jsonrpc.ID]*exchange
}

func newWire(limit units.Size) *wire {
	w := &wire{limit: limit, pending: map[jsonrpc.ID]*exchange{}, stop: func() {}}
	w.intact, w.fail = context.WithCancelCause(context.Background())
	return w
}

// Connect implements sdk.Transport.
func (w *wire) Connect(context.Context) (sdk.Connection, error) {
	return w, nil
}

func (w *wire) hangUp() {
	w.fail(cutOffError{errors.New("its session ended")})
	_ = w.Close()
	w.stop()
}

// Write returns when ctx ends, which the SDK's does not while a server leaves its input unread.
func (w *wire) Write(ctx context.Context, message jsonrpc.Message) error {
	if w.intact.Err() != nil {
		return context.Cause(w.intact)
	}
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
		w.expect(request.ID, exchangeOf(ctx))
	} else {
		ctx = context.WithValue(ctx, exchangeKey{}, nil)
	}
	if _, ok := message.(*jsonrpc.Response); ok {
		defer w.asked.Add(-1)
	}
	if !w.ordered {
		return w.Connection.Write(ctx, message)
	}
	written := make(chan error, 1)
	go func() { written <- w.Connection.Write(ctx, message) }()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *wire) expect(id jsonrpc.ID, x *exchange) {
	x.update(func(p *progress) { *p = progress{delivered: w.ordered, continued: p.continued || p.answered} })
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending[id] = x
}

// finish ends an exchange, and drops what may still come for it.
func (w *wire) finish(x *exchange) {
	x.abort(nil)
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.pending, func(_ jsonrpc.ID, other *exchange) bool { return other == x })
}

// Read drops notifications, since nothing here acts on one.
func (w *wire) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		message, err := w.Connection.Read(ctx)
		if err != nil {
			w.fail(w.blame(err))
			return nil, err
		}
		switch message := message.(type) {
		case *jsonrpc.Response:
			w.deliver(message)
		case *jsonrpc.Request:
			if !message.IsCall() {
				continue
			} else if w.asked.Add(1) > mostAsked {
				w.fail(serverError{fault.ToolFailed, errors.New("it sent a flood of requests")})
				return nil, context.Cause(w.intact)
			}
		}
		return message, nil
	}
}

func (w *wire) deliver(response *jsonrpc.Response) {
	w.mu.Lock()
	x := w.pending[response.ID]
	delete(w.pending, response.ID)
	w.mu.Unlock()
	// The SDK's HTTP transport makes up a response, with an error of another type, for a broken stream.
	if _, sent := errors.AsType[*jsonrpc.Error](response.Error); x == nil || response.Error != nil && !sent {
		return
	}
	w.received.Store(0)
	if len(response.Result) > int(w.limit) {
		response.Result, response.Error = nil, tooLarge(w.limit)
	}
	x.answer(response.Result)
}

// count refuses bytes of a shared stream that are more than the calls in flight may be answered with.
func (w *wire) count(bytes int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.received.Add(int64(bytes)) > int64(max(len(w.pending), 1))*int64(w.limit) {
		return tooLarge(w.limit)
	}
	return nil
}

// ping reports whether the server answers at all. To a protocol version without ping, that is an error.
func (w *wire) ping(ctx context.Context) bool {
	ctx, x := begin(ctx)
	defer w.finish(x)
	id, _ := jsonrpc.MakeID(rand.Text())
	if w.Write(ctx, &jsonrpc.Request{ID: id, Method: "ping"}) != nil {
		return false
	}
	select {
	case <-x.answers:
		return true
	case <-w.intact.Done():
	case <-ctx.Done():
	}
	return false
}

// explain returns the first cause of an error that the SDK gave for an exchange.
func (w *wire) explain(ctx context.Context, state progress, err error) error {
	switch {
	case state.answered:
		return answerError(err)
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case state.refusal != nil:
		return state.refusal
	case w.intact.Err() != nil:
		return context.Cause(w.intact)
	case errors.As(err, new(serverError)):
		return err
	default:
		return cutOffError{err}
	}
}
