package endpoint

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// drainTime is how long a response may go on after its last event, and still keep its connection.
const drainTime = 250 * time.Millisecond

// deadlines end an exchange that takes too long, or whose caller has left.
type deadlines struct {
	// ctx is the request's. It can outlive the caller's, for the sake of the connection.
	ctx    context.Context
	cancel context.CancelFunc
	detach func() bool
	// gap runs while we wait for the provider: first for its headers, then in each read.
	gap *time.Timer
}

func (x exchange) newDeadlines(caller context.Context) *deadlines {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(caller), time.Duration(x.Bounds.CallTimeout))
	return &deadlines{ctx, cancel, context.AfterFunc(caller, cancel), time.AfterFunc(time.Duration(x.Bounds.HeaderTimeout), cancel)}
}

func (d *deadlines) stop() {
	d.detach()
	d.gap.Stop()
	d.cancel()
}

// release reads a response to its end, so that its connection is reused. The caller need not wait.
func (d *deadlines) release(body io.ReadCloser) {
	d.detach()
	d.gap.Reset(drainTime)
	go func() {
		_, _ = io.Copy(io.Discard, body)
		_ = body.Close()
		d.stop()
	}()
}

// late words the deadline that has passed: that of the whole call, or else the one for a gap.
func (x exchange) late(d *deadlines, happened string, gap units.Duration, setting string) *provider.Error {
	if errors.Is(d.ctx.Err(), context.DeadlineExceeded) {
		happened, gap, setting = "did not finish within", x.Bounds.CallTimeout, "call_timeout"
	}
	return provider.Errorf(provider.Transient, "%s %s %s; if it needs longer, raise %s", x.address, happened, time.Duration(gap), setting)
}

// boundedBody ends a response that falls silent or grows too large. Its errors, but for io.EOF,
// are of type *provider.Error.
type boundedBody struct {
	exchange
	deadlines *deadlines
	body      io.Reader
	size      units.Size
}

func (b *boundedBody) Read(buffer []byte) (int, error) {
	b.deadlines.gap.Reset(time.Duration(b.Bounds.SilenceTimeout))
	n, err := b.body.Read(buffer)
	b.deadlines.gap.Stop()
	b.size += units.Size(n)
	switch {
	case b.size > b.Bounds.ResponseLimit:
		return 0, provider.Errorf(provider.BadRequest, "the response is over the limit of %s (models.response_limit); set max_output_tokens, or raise the limit",
			b.Bounds.ResponseLimit)
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	case b.deadlines.ctx.Err() != nil:
		return n, b.late(b.deadlines, "sent nothing for", b.Bounds.SilenceTimeout, "silence_timeout")
	default:
		return n, provider.Errorf(provider.Transient, "the connection to %s broke in mid-answer (%s)", b.address, b.scrub(err.Error()))
	}
}
