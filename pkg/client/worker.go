package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"sync"
	"time"

	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
)

// ErrDrainTimeout is what [Client.Work] returns when it stops with calls that have not ended, or
// whose results the server has not taken.
var ErrDrainTimeout = errors.New("the worker stopped before its calls had ended (WorkerOptions.DrainTimeout)")

// WorkerOptions are the optional parts of a worker.
type WorkerOptions struct {
	// Name is what the statistics call the worker.
	//
	// Defaults to the host's name.
	Name string

	// Capacity is how many calls run at once, up to 10,000.
	//
	// Defaults to 10.
	Capacity int

	// DrainTimeout is how long calls may go on once the worker is told to stop. Those that are left
	// are cancelled, and count as cut off by a crash.
	//
	// Defaults to 30 seconds.
	DrainTimeout time.Duration

	// Log is told when the worker gains or loses the server, and when a handler panics.
	//
	// Defaults to [slog.Default].
	Log *slog.Logger
}

// Work serves the tools of a queue until ctx ends. It then takes no more calls, and returns nil
// once those that it has are finished and stored.
//
// While the server is unavailable the calls go on, their results are kept, and Work reconnects. It
// returns an error when the server refuses it, as for a wrong token.
func (c *Client) Work(ctx context.Context, queue string, options WorkerOptions, handlers ...Handler) error {
	w, err := newWorker(c, queue, options, handlers)
	if err != nil {
		return err
	}
	life, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	defer context.AfterFunc(ctx, func() {
		w.drain()
		select {
		case <-life.Done():
		case <-time.After(cmp.Or(options.DrainTimeout, 30*time.Second)):
			abort(ErrDrainTimeout)
		}
	})()
	if err := w.stayConnected(life); err != nil {
		return cmp.Or(context.Cause(life), err)
	}
	return w.awaitHandlers(life)
}

// worker is what outlasts a stream.
type worker struct {
	*Client
	queue, name, id string
	capacity        int32
	handlers        map[string]Handler
	log             *slog.Logger
	running         sync.WaitGroup
	// posted wakes the stream's sender.
	posted chan struct{}

	mu       sync.Mutex
	streams  int64
	draining bool
	// calls has each call from its arrival until it has both ended and been released.
	calls map[string]*workerCall
	// outbox has what the latest stream has yet to send.
	outbox []*workerv1.WorkRequest
}

type workerCall struct {
	cancel   context.CancelFunc
	released bool
	// result is nil while the call runs.
	result *workerv1.Result
}

func newWorker(c *Client, queue string, options WorkerOptions, handlers []Handler) (*worker, error) {
	if len(handlers) == 0 {
		return nil, errors.New("a worker needs at least one handler")
	}
	host, _ := os.Hostname()
	w := &worker{
		Client: c, queue: queue, name: cmp.Or(options.Name, host), id: rand.Text(),
		capacity: int32(min(max(cmp.Or(options.Capacity, 10), 0), math.MaxInt32)),
		handlers: map[string]Handler{}, log: cmp.Or(options.Log, slog.Default()).With("queue", queue),
		posted: make(chan struct{}, 1), calls: map[string]*workerCall{},
	}
	for _, handler := range handlers {
		if _, twice := w.handlers[handler.tool]; twice {
			return nil, fmt.Errorf("the tool %q has two handlers", handler.tool)
		}
		w.handlers[handler.tool] = handler
	}
	return w, nil
}

// greet starts the outbox of a new stream with all that the worker holds.
func (w *worker) greet() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.streams++
	hello := &workerv1.Hello{Queue: w.queue, Name: w.name, Id: w.id, Connection: w.streams, Capacity: w.capacity, Draining: w.draining}
	w.outbox = nil
	w.post(&workerv1.WorkRequest{Message: &workerv1.WorkRequest_Hello{Hello: hello}})
	for id, call := range w.calls {
		if call.result == nil {
			hello.Running = append(hello.Running, id)
		} else {
			hello.Finished = append(hello.Finished, id)
			w.postResult(call.result)
		}
	}
}

// post needs the lock.
func (w *worker) post(message *workerv1.WorkRequest) {
	w.outbox = append(w.outbox, message)
	select {
	case w.posted <- struct{}{}:
	default:
	}
}

// postResult needs the lock. It splits a large value, which a server would refuse as one message.
func (w *worker) postResult(result *workerv1.Result) {
	const partSize = 512 << 10
	for len(result.GetJson()) > partSize {
		id, text := result.GetId(), result.GetJson()
		part := &workerv1.Result{Id: id, Outcome: &workerv1.Result_Json{Json: text[:partSize]}, More: true}
		w.post(&workerv1.WorkRequest{Message: &workerv1.WorkRequest_Result{Result: part}})
		result = &workerv1.Result{Id: id, Outcome: &workerv1.Result_Json{Json: text[partSize:]}, Attachments: result.GetAttachments()}
	}
	w.post(&workerv1.WorkRequest{Message: &workerv1.WorkRequest_Result{Result: result}})
}

func (w *worker) takeOutbox() []*workerv1.WorkRequest {
	w.mu.Lock()
	defer w.mu.Unlock()
	messages := w.outbox
	w.outbox = nil
	return messages
}

func (w *worker) drain() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.draining = true
	w.post(&workerv1.WorkRequest{Message: &workerv1.WorkRequest_Drain{Drain: &workerv1.Drain{}}})
}

// drained reports whether the worker is to stop, and holds nothing that the server needs.
func (w *worker) drained() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, call := range w.calls {
		if !call.released {
			return false
		}
	}
	return w.draining
}

// start runs a call, unless the worker has it already.
func (w *worker) start(life context.Context, request *workerv1.Call) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.calls[request.GetId()] != nil {
		return
	}
	ctx, cancel := context.WithTimeout(life, request.GetTimeout().AsDuration())
	call := &workerCall{cancel: cancel}
	w.calls[request.GetId()] = call
	w.running.Go(func() {
		defer cancel()
		w.invoke(ctx, request, func(result *workerv1.Result) {
			// How a call ends when the worker gives up on it says nothing about what it did.
			if life.Err() == nil {
				w.finish(call, result)
			}
		})
	})
}

func (w *worker) finish(call *workerCall, result *workerv1.Result) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if call.released {
		delete(w.calls, result.GetId())
		result.Outcome = &workerv1.Result_Error{Error: "the call was released"}
	}
	call.result = result
	w.postResult(result)
}

func (w *worker) release(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if call := w.calls[id]; call != nil {
		call.released = true
		if call.cancel(); call.result != nil {
			delete(w.calls, id)
		}
	}
}

// awaitHandlers stops the calls that are left when the server needs none, and waits for them.
func (w *worker) awaitHandlers(life context.Context) error {
	w.mu.Lock()
	for _, call := range w.calls {
		call.cancel()
	}
	w.mu.Unlock()
	returned := make(chan struct{})
	go func() {
		w.running.Wait()
		close(returned)
	}()
	select {
	case <-returned:
		return nil
	case <-life.Done():
		return context.Cause(life)
	}
}
