package mcp

import (
	"context"
	"crypto/sha256"
	"errors"
	"sync"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

var (
	// errClosed ends a session whose run has ended, or whose broker stops.
	errClosed = errors.New("the MCP session was closed")
	// errUnused ends a session that no call is using.
	errUnused = errors.New("the MCP session is no longer used")
)

type sessionKey struct {
	run      driver.ID
	settings [sha256.Size]byte
	// remote is set for a server that outlasts the run's sandboxes.
	remote bool
}

// pool holds each session until all of it is gone, so that two copies of a server never overlap.
type pool struct {
	mu       sync.Mutex
	sessions map[sessionKey]*session
}

// acquire returns a session, which may still be opening. The caller must give it to release.
func (p *pool) acquire(ctx context.Context, key sessionKey, dial dialer) (*session, error) {
	for ctx.Err() == nil {
		s, joined, alone := p.join(key, dial)
		switch {
		case !joined:
			s.awaitGone(ctx)
		case alone && !s.responsive(ctx) && ctx.Err() == nil:
			s.end(cutOffError{errors.New("it stopped answering")})
			p.release(s, 0)
		default:
			return s, nil
		}
	}
	return nil, context.Cause(ctx)
}

// join adds a user to a key's session, unless that is ending.
func (p *pool) join(key sessionKey, dial dialer) (s *session, joined, alone bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s = p.sessions[key]; s == nil {
		s = newSession()
		if p.sessions == nil {
			p.sessions = map[sessionKey]*session{}
		}
		p.sessions[key] = s
		go func() {
			defer close(s.gone)
			s.run(dial)
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.sessions, key)
			s.stopTimer()
		}()
	}
	if s.life.Err() != nil {
		return s, false, false
	}
	s.users++
	s.stopTimer()
	return s, true, s.users == 1
}

// release ends a session after it has been idle for a time, or at once if it never opened.
func (p *pool) release(s *session, idle time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.users--; s.users > 0 || s.life.Err() != nil {
		return
	}
	if !s.opened() || s.outdated.Load() {
		s.end(errUnused)
		return
	}
	s.idle = time.AfterFunc(idle, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if s.users == 0 {
			s.end(errUnused)
		}
	})
}

func (p *pool) closeWhere(matches func(sessionKey) bool) {
	var closing []*session
	p.mu.Lock()
	for key, s := range p.sessions {
		if matches(key) {
			s.end(errClosed)
			closing = append(closing, s)
		}
	}
	p.mu.Unlock()
	for _, s := range closing {
		<-s.gone
	}
}
