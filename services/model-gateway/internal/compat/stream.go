package compat

import (
	"bytes"
	"net/http"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/dialect"
)

const (
	// keepAliveInterval is well under the silence after which proxies and clients give up.
	keepAliveInterval = 15 * time.Second
	// backlog is how many bytes may wait for a slow client before the model is made to wait too.
	backlog = 16 << 10
)

// stream is the audience of a call whose client wants events. A goroutine sends them, so that all
// that comes during one send shares the next.
type stream struct {
	writer    dialect.Writer
	reply     *reply
	wantsJSON bool
	wake      chan struct{}
	// stop returns once the goroutine has ended.
	stop func()

	// sending keeps the pieces in order. It is taken before mu.
	sending sync.Mutex
	mu      sync.Mutex
	pending dialect.Events
	// alive is set once a model has said anything, and begun once the status is settled as 200.
	alive, begun bool
	// held is set when the text waits for the end.
	held bool
	// text and thinking count the bytes of each that the client has been given.
	text, thinking int
}

func startStream(call *dialect.Call, reply *reply, quiet time.Duration) *stream {
	s := &stream{writer: call.Writer, reply: reply, wantsJSON: call.Prompt.GetOptions().GetJsonOutput() != nil, wake: make(chan struct{}, 1)}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	s.stop = sync.OnceFunc(func() {
		close(stopping)
		<-stopped
	})
	go func() {
		defer close(stopped)
		keepAlive := time.NewTicker(quiet)
		defer keepAlive.Stop()
		for {
			select {
			case <-stopping:
				return
			case <-keepAlive.C:
				s.keepAlive()
			case <-s.wake:
			}
			// A failure to send also ends the call's context.
			_ = s.flush()
		}
	}()
	return s
}

// Text holds back JSON that does not start as JSON, because the code fence around it is removed
// only at the end.
func (s *stream) Text(piece string) {
	s.mu.Lock()
	s.held = s.held || s.wantsJSON && s.text == 0 && piece[0] != '{' && piece[0] != '['
	held := s.held
	s.alive = true
	s.mu.Unlock()
	if !held {
		s.add(s.writer.Text, &s.text, piece)
	}
}

func (s *stream) Thinking(piece string) { s.add(s.writer.Thinking, &s.thinking, piece) }

// ToolInput sends nothing: a call goes whole at the end, when its id and its name are settled.
func (s *stream) ToolInput(int, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alive = true
}

func (s *stream) Reset() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alive, s.held = s.begun, false
	return s.text+s.thinking == 0
}

func (s *stream) add(write func(*dialect.Events, string), count *int, piece string) {
	s.mu.Lock()
	s.begin()
	write(&s.pending, piece)
	*count += len(piece)
	full := s.pending.Len() >= backlog
	s.mu.Unlock()
	if full {
		_ = s.flush()
		return
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// keepAlive stays silent until a model speaks, so that a failure can still be an HTTP error.
func (s *stream) keepAlive() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.alive {
		s.begin()
		s.writer.KeepAlive(&s.pending)
	}
}

func (s *stream) begin() {
	if !s.begun {
		s.alive, s.begun = true, true
		s.writer.Begin(&s.pending)
	}
}

func (s *stream) flush() error {
	s.sending.Lock()
	defer s.sending.Unlock()
	s.mu.Lock()
	events := bytes.Clone(s.pending.Bytes())
	s.pending.Reset()
	s.mu.Unlock()
	if len(events) == 0 {
		return nil
	}
	if s.reply.headers != nil {
		s.reply.headers["X-Accel-Buffering"] = "no"
	}
	return s.reply.piece(http.StatusOK, "text/event-stream", events)
}

// end sends the rest of an answer, after stop.
func (s *stream) end(answer *dialect.Answer) error {
	s.begin()
	if rest := after(answer.Thinking, s.thinking); rest != "" {
		s.writer.Thinking(&s.pending, rest)
	}
	if rest := after(answer.Text, s.text); rest != "" {
		s.writer.Text(&s.pending, rest)
	}
	s.writer.End(&s.pending, answer)
	return s.flush()
}

// fail sends an error, after stop.
func (s *stream) fail(err error) error {
	if !s.begun {
		return s.reply.fail(err)
	}
	s.writer.Fail(&s.pending, explain(err))
	return s.flush()
}

func after(text string, sent int) string {
	if sent >= len(text) || !utf8.RuneStart(text[sent]) {
		return ""
	}
	return text[sent:]
}
