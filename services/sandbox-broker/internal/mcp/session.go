package mcp

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// probeTime is how long a server that left a call unanswered has to show that it is not stuck.
const probeTime = 2 * time.Second

// dialer starts or reaches a server, for as long as ctx lasts.
type dialer func(ctx context.Context, s *session) (*wire, error)

// session is one run's conversation with one server.
type session struct {
	// life ends, with the reason as its cause, when the session can take no more calls.
	life context.Context
	end  context.CancelCauseFunc
	// ready is closed once wire and client are set, and gone once nothing is left of the session.
	ready, gone chan struct{}
	wire        *wire
	client      *sdk.ClientSession
	stderr      tail
	// doubted means that a call was left unanswered, and outdated that the next needs a new session.
	doubted, outdated atomic.Bool

	// users and idle are under the pool's mu.
	users int
	idle  *time.Timer
}

func newSession() *session {
	s := &session{ready: make(chan struct{}), gone: make(chan struct{})}
	s.life, s.end = context.WithCancelCause(context.Background())
	return s
}

// run opens the session, and closes it when its life ends or its wire breaks.
func (s *session) run(dial dialer) {
	if err := s.open(dial); err != nil {
		s.end(err)
		return
	}
	close(s.ready)
	select {
	case <-s.life.Done():
	case <-s.wire.intact.Done():
		s.end(context.Cause(s.wire.intact))
	}
	s.wire.hangUp()
}

func (s *session) opened() bool {
	select {
	case <-s.ready:
		return true
	default:
		return false
	}
}

func (s *session) awaitGone(ctx context.Context) {
	select {
	case <-s.gone:
	case <-ctx.Done():
	}
}

func (s *session) stopTimer() {
	if s.idle != nil {
		s.idle.Stop()
	}
}

// responsive tells a slow tool, whose server keeps its state, from a server that is stuck.
func (s *session) responsive(ctx context.Context) bool {
	if !s.doubted.Swap(false) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	return s.wire.ping(ctx)
}

// use runs work once the session is open, and finds out what became of a request that failed.
func (s *session) use(ctx context.Context, work func(context.Context, *session) error) *callFailure {
	select {
	case <-s.ready:
	case <-s.life.Done():
	case <-ctx.Done():
		return &callFailure{cause: context.Cause(ctx), stderr: s.stderr.String()}
	}
	if !s.opened() {
		s.awaitGone(ctx)
		cause := context.Cause(s.life)
		// A process that exits as it starts would do so again.
		passing := errors.As(cause, new(cutOffError)) && !errors.As(cause, new(exitError))
		return &callFailure{cause: cause, transient: passing, stderr: s.stderr.String()}
	}

	callCtx, x := begin(ctx)
	defer s.wire.finish(x)
	err := work(callCtx, s)
	if err == nil {
		return nil
	}
	state := x.state()
	failure := &callFailure{cause: s.wire.explain(callCtx, state, err), unknown: state.delivered && !state.answered}
	if state.answered {
		return failure
	}
	if cause := context.Cause(s.life); errors.Is(cause, errClosed) {
		failure.cause = cause
	} else if s.wire.intact.Err() != nil {
		s.awaitGone(ctx)
		failure.stale = state.untouched() && callCtx.Err() == nil
	} else if s.wire.ordered {
		s.doubted.Store(true)
	}
	failure.stderr = s.stderr.String()
	return failure
}
