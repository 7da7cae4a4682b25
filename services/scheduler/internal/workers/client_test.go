package workers_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

// heldCall is a call whose handler waits to be told its result.
type heldCall struct {
	client.ToolCall
	ctx    context.Context
	answer chan<- any
}

// hold returns a handler of `work` that passes its calls to the test, which answers with an error or a value.
func hold() (client.Handler, <-chan heldCall) {
	calls := make(chan heldCall, 100)
	return client.Handle("work", func(ctx context.Context, call client.ToolCall, _ any) (any, error) {
		answer := make(chan any, 1)
		calls <- heldCall{call, ctx, answer}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case value := <-answer:
			err, _ := value.(error)
			return value, err
		}
	}), calls
}

func TestAttemptsShareAKeyAndCallsDoNot(t *testing.T) {
	r := newRig(t)
	handler, calls := hold()
	r.work(client.WorkerOptions{}, handler)
	run := r.start("[{id: b, tool: work, retry: {attempts: 2, delay: 1ms}}, {id: a, tool: work}]", nil)

	first := <-calls
	want := client.ToolCall{Tenant: "default", RunID: run, Workflow: "w", Step: "b", Attempt: 1, IdempotencyKey: first.IdempotencyKey}
	assert.EqualExportedValues(t, want, first.ToolCall)
	first.answer <- errors.New("not yet")
	second := <-calls
	assert.Equal(t, 2, second.Attempt)
	assert.Equal(t, first.IdempotencyKey, second.IdempotencyKey)
	second.answer <- 1
	other := <-calls
	assert.NotEqual(t, first.IdempotencyKey, other.IdempotencyKey)
	other.answer <- nil
	assert.Equal(t, "null", r.output(run))
}

func TestAWorkerRunsAsManyCallsAsItHasPlaces(t *testing.T) {
	r := newRig(t)
	const items, capacity = 60, 3
	var running, made atomic.Int32
	gate := make(chan struct{})
	r.work(client.WorkerOptions{Name: "mine", Capacity: capacity}, client.Handle("work", func(_ context.Context, _ client.ToolCall, in map[string]any) (any, error) {
		made.Add(1)
		assert.LessOrEqual(t, running.Add(1), int32(capacity))
		defer running.Add(-1)
		<-gate
		return in["n"], nil
	}))
	numbers := make([]int64, items)
	for i := range numbers {
		numbers[i] = 1<<60 + int64(i)
	}
	run := r.start(`[{id: a, map: "${{ input.n }}", concurrency: 100, do: [{id: b, tool: work, with: {n: "${{ item }}"}}]}]`, map[string]any{"n": numbers})

	worker := r.awaitQueue(items-capacity, capacity).GetWorkers()[0]
	assert.Equal(t, "mine q 3 3 true", fmt.Sprintf("%s %s %d %d %t", worker.GetName(), worker.GetQueue(), worker.GetCapacity(), worker.GetRunning(), worker.GetConnected()))
	assert.WithinDuration(t, time.Now(), worker.GetHeartbeatTime().AsTime(), patience)
	close(gate)
	want, _ := json.Marshal(numbers)
	assert.Equal(t, string(want), r.output(run))
	assert.Equal(t, int32(items), made.Load())
}

func TestHowAHandlerFails(t *testing.T) {
	r := newRig(t)
	r.work(client.WorkerOptions{}, client.Handle("work", func(ctx context.Context, _ client.ToolCall, in struct{ By string }) (any, error) {
		switch in.By {
		case "panic":
			panic("on purpose")
		case "exit":
			runtime.Goexit()
		case "channel":
			return make(chan int), nil
		case "delay":
			<-ctx.Done()
		}
		return nil, errors.New("100%s \xff" + strings.Repeat("x", 10<<20))
	}))
	for keys, want := range map[string]string{
		"work, with: {by: error}":                 "tool_failed: 100%s \ufffdxx",
		"work, with: {by: panic}":                 "tool_failed: the handler panicked: on purpose",
		"work, with: {by: exit}":                  "tool_failed: the handler ended its goroutine",
		"work, with: {by: channel}":               "tool_failed: the handler's result has no JSON form",
		"work, with: {by: 1}":                     "tool_failed: the arguments do not fit the handler",
		"work, with: {by: delay}, timeout: 200ms": "timeout: ",
		"other": `has no handler for the tool "other"`,
	} {
		failure := r.wait(r.start("[{id: a, tool: "+keys+"}]", nil)).GetError()
		assert.Contains(t, failure.GetCode()+": "+failure.GetMessage(), want)
	}
}

func TestAResultMayBeLargerThanAMessage(t *testing.T) {
	r := newRig(t, smallRequests)
	handler, calls := hold()
	r.work(client.WorkerOptions{}, handler)
	run, text := r.call(""), strings.Repeat("é", 700_000)
	(<-calls).answer <- text
	assert.True(t, r.output(run) == `"`+text+`"`) //nolint:testifylint // A difference would be too long to print.
}

func TestASlowCallIsHandedOutOnce(t *testing.T) {
	r := newRig(t, impatient)
	// The worker is on the later scheduler, and the run most likely belongs to the earlier.
	handler, calls := hold()
	r.anotherScheduler().work(client.WorkerOptions{}, handler)
	run := r.call("on_interrupt: retry")
	call := <-calls
	select {
	case <-calls:
		t.Fatal("the call was handed out again")
	case <-call.ctx.Done():
		t.Fatal("the call was given up")
	case <-time.After(2 * time.Duration(r.Config.Workers.HeartbeatTimeout)):
	}
	call.answer <- 1
	assert.Equal(t, "1", r.output(run))
}

func TestCancellationReachesTheHandler(t *testing.T) {
	r := newRig(t)
	handler, calls := hold()
	r.work(client.WorkerOptions{}, handler)
	run := r.call("")
	call := <-calls
	r.cancel(run)
	<-call.ctx.Done()
	assert.ErrorIs(t, call.ctx.Err(), context.Canceled)
	r.awaitQueue(0, 0)
}

func TestAWorkerFinishesItsCallsBeforeItStops(t *testing.T) {
	r := newRig(t)
	handler, calls := hold()
	stop := r.work(client.WorkerOptions{}, handler)
	run := r.call("")
	call, stopped := <-calls, make(chan error)
	go func() { stopped <- stop() }()
	require.Eventually(t, func() bool { return r.awaitQueue(0, 1).GetWorkers()[0].GetDraining() }, patience, 10*time.Millisecond)

	r.call("")
	r.awaitQueue(1, 1)
	call.answer <- 1
	require.NoError(t, <-stopped)
	assert.Equal(t, "1", r.output(run))
	assert.Empty(t, r.awaitQueue(1, 0).GetWorkers())
}

func TestACallThatOutlastsTheDrainIsAskedAbout(t *testing.T) {
	r := newRig(t, impatient)
	handler, calls := hold()
	stop := r.work(client.WorkerOptions{DrainTimeout: time.Millisecond}, handler)
	run := r.call("")
	call := <-calls
	require.ErrorIs(t, stop(), client.ErrDrainTimeout)
	<-call.ctx.Done()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		var kinds []string
		for approval, err := range r.Approvals(r.ctx, run) {
			require.NoError(t, err)
			kinds = append(kinds, approval.GetKind())
		}
		assert.Equal(t, []string{"interrupted"}, kinds)
	}, patience, 20*time.Millisecond)
}

func TestAWorkerThatCannotWorkSaysWhy(t *testing.T) {
	r := newRig(t)
	handler, _ := hold()
	options := client.WorkerOptions{Log: r.Log}
	assert.ErrorContains(t, r.Work(r.ctx, "q", options), "at least one handler")
	assert.ErrorContains(t, r.Work(r.ctx, "q", options, handler, handler), "two handlers")
	assert.ErrorContains(t, r.Work(r.ctx, "My Queue", options, handler), "hello.queue")

	stranger, err := client.Dial(r.conn.Target(), "wrong", meshtest.AsPeer())
	require.NoError(t, err)
	defer stranger.Close()
	assert.Equal(t, codes.Unauthenticated, status.Code(stranger.Work(r.ctx, "q", options, handler)))
}

func TestAnIdleWorkerStopsWithoutAServer(t *testing.T) {
	r := newRig(t)
	handler, calls := hold()
	stop := r.work(client.WorkerOptions{}, handler)
	run := r.call("")
	(<-calls).answer <- 1
	r.wait(run)
	r.stop()
	assert.NoError(t, stop())
}
