package client

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

var (
	stepStarted = &eventv1.Event{Type: "step.started", Payload: &eventv1.Event_StepStarted{StepStarted: &eventv1.StepStarted{}}}
	thinking    = &eventv1.Event{Type: "delta.thinking", Payload: &eventv1.Event_DeltaThinking{DeltaThinking: &eventv1.TextDelta{Text: "hm"}}}
	answer      = &eventv1.Event{Type: "delta.text", Payload: &eventv1.Event_DeltaText{DeltaText: &eventv1.TextDelta{Text: "yes"}}}
	orderPaid   = &eventv1.Event{Type: "custom.order.paid", Payload: &eventv1.Event_Custom{Custom: &eventv1.Custom{}}}
	unknown     = &eventv1.Event{Type: "steps.of_a_later_server"}
)

// heard notes which listeners were called.
type heard []string

func (h *heard) as(name string) func(context.Context, *eventv1.Event) error {
	return func(context.Context, *eventv1.Event) error {
		*h = append(*h, name)
		return nil
	}
}

func (h *heard) text(name string) func(context.Context, *eventv1.Event, *eventv1.TextDelta) error {
	return func(ctx context.Context, event *eventv1.Event, delta *eventv1.TextDelta) error {
		return h.as(name+" "+delta.GetText())(ctx, event)
	}
}

func (h *heard) after(t *testing.T, l *Listeners, event *eventv1.Event) []string {
	*h = nil
	require.NoError(t, l.Dispatch(t.Context(), event))
	return *h
}

func TestListenersGetWhatFitsInTheirOrder(t *testing.T) {
	var (
		l Listeners
		h heard
	)
	l.On("step.*", h.as("steps"))
	l.On("*", h.as("all"))
	l.Once("step.started", h.as("first step"))
	l.On("custom.order.*", h.as("orders"))
	On(&l, "delta.text", h.text("answer"))
	Once(&l, "*", h.text("first text"))

	assert.Equal(t, []string{"steps", "all", "first step"}, h.after(t, &l, stepStarted))
	assert.Equal(t, []string{"steps", "all"}, h.after(t, &l, stepStarted))
	assert.Equal(t, []string{"all"}, h.after(t, &l, unknown))
	assert.Equal(t, []string{"all", "first text hm"}, h.after(t, &l, thinking))
	assert.Equal(t, []string{"all", "answer yes"}, h.after(t, &l, answer))
	assert.Equal(t, []string{"all", "orders"}, h.after(t, &l, orderPaid))

	assert.Equal(t, []int{4, 2, 0}, []int{l.Count(), l.Count("*", "step.*"), l.Count("step.started")})
	l.RemoveAll("*")
	assert.Equal(t, []string{"steps"}, h.after(t, &l, stepStarted))
	l.RemoveAll()
	assert.Zero(t, l.Count())
}

func TestAListenerMayChangeTheOthers(t *testing.T) {
	var (
		l   Listeners
		h   heard
		off func()
	)
	l.Once("*", func(context.Context, *eventv1.Event) error {
		off()
		l.On("*", h.as("added"))
		return nil
	})
	off = l.On("*", h.as("removed"))
	assert.Empty(t, h.after(t, &l, stepStarted))
	off()
	assert.Equal(t, []string{"added"}, h.after(t, &l, stepStarted))
}

func TestOnceHoldsAcrossWatches(t *testing.T) {
	var (
		l       Listeners
		calls   atomic.Int32
		watches sync.WaitGroup
	)
	for range 100 {
		l.Once("*", func(context.Context, *eventv1.Event) error {
			calls.Add(1)
			return nil
		})
	}
	for range 8 {
		watches.Go(func() { assert.NoError(t, l.Dispatch(t.Context(), stepStarted)) })
	}
	watches.Wait()
	assert.EqualValues(t, 100, calls.Load())
}

func TestAnErrorStopsTheDispatch(t *testing.T) {
	var (
		l Listeners
		h heard
	)
	failure := errors.New("no")
	l.On("*", func(context.Context, *eventv1.Event) error { return failure })
	l.On("*", h.as("later"))
	assert.Equal(t, failure, l.Dispatch(t.Context(), stepStarted))
	assert.Empty(t, h)
}

func TestAListenerThatCanHearNothingIsRefused(t *testing.T) {
	var (
		l Listeners
		h heard
	)
	for _, pattern := range []string{"", "step", "step*", "step.complete", "steps.*", "reference.", "custom.", "custom.a*"} {
		off := l.On(pattern, h.as("never"))
		assert.ErrorContains(t, new(Client).Listen(t.Context(), "run", &l, WatchOptions{}), "fits no type of event", pattern)
		off()
	}
	On(&l, "delta.stdout", h.text("never"))
	assert.ErrorContains(t, l.Dispatch(t.Context(), stepStarted), "take *eventv1.OutputDelta")
}
