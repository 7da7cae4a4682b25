// Package channel carries a run's events and its commands over one WebSocket. It decides nothing: each
// command is a call with the caller's own token.
package channel

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	channelv1 "github.com/runmesh/runmesh/gen/go/runmesh/channel/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/access"
)

// failedBase and a gRPC code make the close code of a channel that ends with an error.
const failedBase = 4000

// Server opens channels.
type Server struct {
	// Scheduler takes the commands.
	Scheduler grpc.ClientConnInterface
	// Gate counts the memory of large messages, and Limit is the largest.
	Gate  *access.Gate
	Limit units.Size
	// KeepAlive is how often the caller is pinged. One that says or takes nothing for twice as long is dropped.
	KeepAlive time.Duration
}

// Events returns the next that are ready, or io.EOF after the run's last. It ends with the request's context.
type Events func() ([]*eventv1.Event, error)

// channel is one open WebSocket.
type channel struct {
	*Server
	conn *websocket.Conn
	run  string
	// busy is held from a command's start to its reply, so that the run's end does not come between them.
	busy sync.Mutex
	// ended is set under busy before the last message goes out.
	ended bool
	heard atomic.Bool
}

// Serve answers a handshake whose origin and token have passed, and returns when the channel has closed.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, run string, events Events) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{binaryProtocol}, InsecureSkipVerify: true})
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	// The channel keeps the limit itself, to say what it is.
	conn.SetReadLimit(-1)

	c, ctx, done := &channel{Server: s, conn: conn, run: run}, r.Context(), make(chan struct{}, 3)
	for _, task := range []func(){func() { c.relay(ctx, events) }, func() { c.obey(ctx) }, func() { c.keepAlive(ctx) }} {
		go func() {
			task()
			done <- struct{}{}
		}()
	}
	<-done
}

func (c *channel) relay(ctx context.Context, next Events) {
	for {
		events, err := next()
		if errors.Is(err, io.EOF) {
			c.end(ctx, nil)
			return
		}
		for i := 0; i < len(events) && err == nil; i++ {
			err = c.write(ctx, &channelv1.ServerMessage{Kind: &channelv1.ServerMessage_Event{Event: events[i]}})
		}
		if err != nil {
			c.end(ctx, err)
			return
		}
	}
}

// end says why, and closes. No command begins after that.
func (c *channel) end(ctx context.Context, cause error) {
	c.busy.Lock()
	c.ended = true
	c.busy.Unlock()
	if c.write(ctx, &channelv1.ServerMessage{Kind: &channelv1.ServerMessage_End{End: &channelv1.End{Error: failureOf(cause)}}}) != nil {
		return
	}
	if cause == nil {
		_ = c.conn.Close(websocket.StatusNormalClosure, "the run has ended")
	} else {
		_ = c.conn.Close(failedBase+websocket.StatusCode(status.Code(cause)), status.Code(cause).String())
	}
}

// keepAlive takes any message for an answer, since a pong waits its turn behind the commands.
func (c *channel) keepAlive(ctx context.Context) {
	for ticks := time.Tick(c.KeepAlive); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		c.heard.Store(false)
		waiting, cancel := context.WithTimeout(ctx, c.patience())
		err := c.conn.Ping(waiting)
		cancel()
		if err != nil && !c.heard.Load() {
			return
		}
	}
}

func (c *channel) patience() time.Duration { return 2 * c.KeepAlive }
