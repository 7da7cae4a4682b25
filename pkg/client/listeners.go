package client

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// Listeners hands each event to the functions whose pattern fits it, in the order in which they were
// added. A pattern is a type such as "run.completed", a domain such as "step.*", or "*". One that can
// fit no event is a mistake, which [Client.Listen] and [Listeners.Dispatch] return.
//
// The zero value is ready. It is safe for concurrent use, also from within a listener.
type Listeners struct {
	mu  sync.Mutex
	all []*listener
}

type listener struct {
	pattern string
	once    bool
	// fits reports whether the listener takes such a payload.
	fits    func(payload proto.Message) bool
	call    func(context.Context, *eventv1.Event) error
	mistake error
}

// Listen watches a run as [Client.Watch] does, and dispatches its events on the caller's goroutine. It
// returns nil after the run's last event, whatever its outcome. It ends sooner with the error of a
// listener, a recorder or ctx, and the run then goes on.
func (c *Client) Listen(ctx context.Context, runID string, listeners *Listeners, options WatchOptions) error {
	return listeners.serve(ctx, func(take taker) error { return c.watchRun(ctx, runID, options, take) })
}

func (l *Listeners) serve(ctx context.Context, watch func(taker) error) error {
	if _, err := l.current(); err != nil {
		return err
	}
	return watch(func(event *eventv1.Event) error { return l.Dispatch(ctx, event) })
}

// On adds a listener, and returns the function that removes it.
func (l *Listeners) On(pattern string, listen func(context.Context, *eventv1.Event) error) (off func()) {
	return l.add(&listener{pattern: pattern, fits: anyPayload, call: listen})
}

// Once is [Listeners.On] for the first event only.
func (l *Listeners) Once(pattern string, listen func(context.Context, *eventv1.Event) error) (off func()) {
	return l.add(&listener{pattern: pattern, fits: anyPayload, call: listen, once: true})
}

// On adds a listener for those events of a pattern whose payload is a P, and returns the function that
// removes it. Some types share a P, as "delta.text" and "delta.thinking" do.
func On[P proto.Message](l *Listeners, pattern string, listen func(context.Context, *eventv1.Event, P) error) (off func()) {
	return l.add(typed(pattern, false, listen))
}

// Once is [On] for the first such event only.
func Once[P proto.Message](l *Listeners, pattern string, listen func(context.Context, *eventv1.Event, P) error) (off func()) {
	return l.add(typed(pattern, true, listen))
}

func anyPayload(proto.Message) bool { return true }

func typed[P proto.Message](pattern string, once bool, listen func(context.Context, *eventv1.Event, P) error) *listener {
	return &listener{
		pattern: pattern, once: once,
		fits: func(payload proto.Message) bool {
			_, fits := payload.(P)
			return fits
		},
		call: func(ctx context.Context, event *eventv1.Event) error { return listen(ctx, event, payloadOf(event).(P)) },
	}
}

func (l *Listeners) add(added *listener) (off func()) {
	added.mistake = checkPattern(added.pattern, added.fits)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, added)
	return func() { l.remove(func(other *listener) bool { return other == added }) }
}

// RemoveAll removes the listeners that were added with one of these patterns, or all with none given.
func (l *Listeners) RemoveAll(patterns ...string) {
	l.remove(func(one *listener) bool { return one.among(patterns) })
}

func (l *Listeners) remove(unwanted func(*listener) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = slices.DeleteFunc(l.all, unwanted)
}

// Count returns how many listeners [Listeners.RemoveAll] would remove.
func (l *Listeners) Count(patterns ...string) (count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, one := range l.all {
		if one.among(patterns) {
			count++
		}
	}
	return count
}

func (l *listener) among(patterns []string) bool {
	return len(patterns) == 0 || slices.Contains(patterns, l.pattern)
}

// Dispatch calls an event's listeners, up to the first that returns an error. One that is added
// meanwhile starts with the next event. Dispatch can be the handler of package subscriber.
func (l *Listeners) Dispatch(ctx context.Context, event *eventv1.Event) error {
	listeners, err := l.current()
	if err != nil {
		return err
	}
	payload := payloadOf(event)
	for _, one := range listeners {
		if admits(one.pattern, event.GetType()) && one.fits(payload) && l.claim(one) {
			if err := one.call(ctx, event); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Listeners) current() ([]*listener, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, one := range l.all {
		if one.mistake != nil {
			return nil, one.mistake
		}
	}
	return slices.Clone(l.all), nil
}

// claim reports whether a listener is still there, and uses up one that listens once.
func (l *Listeners) claim(one *listener) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	place := slices.Index(l.all, one)
	if place >= 0 && one.once {
		l.all = slices.Delete(l.all, place, place+1)
	}
	return place >= 0
}
