package workers_test

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/topology"
)

func TestACallThatNeverArrivedIsMadeAgainWithNoQuestion(t *testing.T) {
	r := newRig(t)
	run, worker := r.call(""), r.connect()
	lost := worker.call()
	worker = r.reconnect(worker, nil, nil)
	again := worker.call()
	assert.Equal(t, int32(2), again.GetAttempt())
	assert.Equal(t, lost.GetIdempotencyKey(), again.GetIdempotencyKey())

	worker.answer(lost.GetId(), `"late"`)
	worker.answer(again.GetId(), ` { "b": 9007199254740993, "a": 1.0 } `)
	assert.Equal(t, `{"b":9007199254740993,"a":1.0}`, r.output(run))
	worker.released(again.GetId())
}

func TestACallGoesOnThroughARestart(t *testing.T) {
	for _, finished := range []bool{false, true} {
		t.Run(fmt.Sprint("finished ", finished), func(t *testing.T) {
			r := newRig(t)
			run, worker := r.call(""), r.connect()
			id := worker.call().GetId()
			r.stop()
			assert.Equal(t, codes.Unavailable, status.Code(worker.end()))

			if r = r.anotherScheduler(); finished {
				worker = r.reconnect(worker, nil, []string{id})
			} else {
				worker = r.reconnect(worker, []string{id}, nil)
				r.awaitQueue(0, 1)
			}
			worker.answer(id, "1")
			worker.released(id)
			assert.Equal(t, "1", r.output(run))
		})
	}
}

func TestACallThatARestartLostIsMadeAgainWithNoQuestion(t *testing.T) {
	r := newRig(t)
	run, worker := r.call(""), r.connect()
	worker.call()
	r.stop()
	r = r.anotherScheduler()
	worker = r.reconnect(worker, nil, nil)
	worker.answer(worker.call().GetId(), "1")
	assert.Equal(t, "1", r.output(run))
}

func TestAStoppingSchedulerTakesTheResultsInFlight(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.DrainTimeout = units.Duration(2 * patience) })
	run, busy := r.call(""), r.connect()
	id, idle := busy.call().GetId(), r.connect()
	go r.stop()
	assert.Equal(t, codes.Unavailable, status.Code(idle.end()))
	busy.answer(id, "1")
	assert.Equal(t, codes.Unavailable, status.Code(busy.end()))
	r.stop()
	assert.Equal(t, "1", r.anotherScheduler().output(run))
}

func TestASilentWorkersCallIsCutOffAndItsResultDropped(t *testing.T) {
	r := newRig(t, impatient)
	run, worker := r.call("on_interrupt: retry"), r.connect()
	first := worker.call().GetId()
	assert.ErrorContains(t, worker.end(), "workers.heartbeat_timeout")
	assert.Empty(t, r.awaitQueue(1, 0).GetWorkers())

	worker = r.reconnect(worker, []string{first}, nil)
	worker.released(first)
	worker.answer(first, `"late"`)
	worker.answer(worker.call().GetId(), `"second"`)
	assert.Equal(t, `"second"`, r.output(run))
}

func TestACancelledCallKeepsItsPlaceUntilItHasStopped(t *testing.T) {
	r := newRig(t)
	run, worker := r.call(""), r.connect()
	id := worker.call().GetId()
	r.cancel(run)
	worker.released(id)
	next := r.call("")
	r.awaitQueue(1, 1)
	worker.answer(id, "1")
	assert.Equal(t, next, worker.call().GetRunId())
}

func TestAWorkerThatWasAwayLearnsWhatIsNoLongerNeeded(t *testing.T) {
	r := newRig(t)
	run, worker := r.call(""), r.connect()
	id := worker.call().GetId()
	worker.drop()
	r.cancel(run)
	r.wait(run)
	for _, id := range []string{id, "run_gone.00", "*.>", ""} {
		worker = r.reconnect(worker, []string{id}, nil)
		worker.released(id)
	}
}

func TestAWorkerCannotAnswerAnothersCall(t *testing.T) {
	r := newRig(t)
	run, worker := r.call(""), r.connect()
	id := worker.call().GetId()
	other := r.reconnect(r.connect(), nil, []string{id})
	other.answer(id, `"other"`)
	other.released(id)
	worker.answer(id, `"own"`)
	assert.Equal(t, `"own"`, r.output(run))
}

func TestAWorkerMovesToAnotherScheduler(t *testing.T) {
	r := newRig(t)
	second := r.anotherScheduler()
	run, worker := r.call(""), r.connect()
	id := worker.call().GetId()
	worker = second.reconnect(worker, []string{id}, nil)
	worker.answer(id, "1")
	worker.released(id)
	assert.Equal(t, "1", r.output(run))

	run = r.call("")
	id = worker.call().GetId()
	r.cancel(run)
	worker.released(id)
}

func TestATimeOutNeedsNoHelpFromTheWorker(t *testing.T) {
	r := newRig(t)
	worker := r.connect()
	run := r.call("timeout: 2s")
	worker.released(worker.call().GetId())
	assert.Equal(t, "timeout", r.wait(run).GetError().GetCode())
}

func TestBadResults(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.Limits.StepOutput = units.KiB })
	worker := r.connect()
	for text, want := range map[string]string{
		"":                       "the worker's result is not JSON",
		`{"a": }`:                "the worker's result is not JSON: 1:7",
		"\"\xff\"":               "not UTF-8",
		fmt.Sprintf("%2000d", 1): "the worker's result is over the limit of 1 KiB (limits.step_output)",
	} {
		run := r.call("")
		id := worker.call().GetId()
		worker.answer(id, text)
		worker.released(id)
		assert.Contains(t, r.wait(run).GetError().GetMessage(), want)
	}
}

func TestBreachesOfTheProtocolEndTheStream(t *testing.T) {
	r := newRig(t)
	refused := func(b *bare, code codes.Code, message string) {
		t.Helper()
		err := b.end()
		assert.Equal(t, code, status.Code(err))
		assert.ErrorContains(t, err, message)
	}
	refused(r.greet(&workerv1.Hello{Queue: "a.>", Id: rand.Text(), Connection: 1, Capacity: 1}), codes.InvalidArgument, "hello.queue")
	refused(r.greet(&workerv1.Hello{Queue: "q", Id: rand.Text(), Connection: 1}), codes.InvalidArgument, "hello.capacity")

	worker := r.open()
	worker.answer("a", "1")
	refused(worker, codes.InvalidArgument, "one Hello")

	worker = r.connect()
	refused(r.greet(worker.hello), codes.Aborted, "has a later stream")
	worker.result(&workerv1.Result{Id: "a", Outcome: &workerv1.Result_Json{Json: []byte("1")}, More: true})
	worker.answer("b", "1")
	refused(worker, codes.InvalidArgument, "the rest of it")
}

func TestWaitingCallsAreCountedOnceAndLeaveWhenCancelled(t *testing.T) {
	r := newRig(t)
	kept, cancelled := r.call(""), r.call("")
	assert.Positive(t, r.awaitQueue(2, 0).GetOldestAge().AsDuration())

	// A new scheduler offers a run's calls again when anything wakes the run.
	r.stop()
	r = r.anotherScheduler()
	for _, run := range []string{kept, cancelled} {
		_, err := r.Pause(r.ctx, run)
		require.NoError(t, err)
		_, err = r.Resume(r.ctx, run)
		require.NoError(t, err)
	}
	r.cancel(cancelled)
	r.awaitQueue(1, 0)

	worker := r.connect()
	worker.answer(worker.call().GetId(), "1")
	assert.Equal(t, "1", r.output(kept))
	assert.Nil(t, r.awaitQueue(0, 0).GetOldestAge())
	stream, err := r.JetStream.Stream(r.ctx, topology.QueuesStream)
	require.NoError(t, err)
	assert.Equal(t, uint64(2), stream.CachedInfo().State.LastSeq)
}

func TestQueuesAreListedInPages(t *testing.T) {
	r := newRig(t)
	for _, queue := range []string{"c", "a", "b"} {
		r.greet(&workerv1.Hello{Queue: queue, Id: rand.Text(), Connection: 1, Capacity: 1}).next()
	}
	var pages [][]string
	for request := (&workerv1.ListQueuesRequest{PageSize: 2}); pages == nil || request.GetPageToken() != ""; {
		reply, err := r.list(request)
		require.NoError(t, err)
		var page []string
		for _, queue := range reply.GetQueues() {
			page = append(page, queue.GetName())
		}
		pages, request.PageToken = append(pages, page), reply.GetNextPageToken()
	}
	assert.Equal(t, [][]string{{"a", "b"}, {"c"}}, pages)
}
