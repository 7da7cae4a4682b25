package feed

import (
	"bytes"
	"sync"

	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// batchBytes is the size past which events that are ready go out.
const batchBytes = 32 << 10

// parcel is an event on its way to watchers.
type parcel struct {
	*eventv1.Event
	// encoded is a WatchRunResponse of this event alone. One that many watchers share has it beforehand.
	encoded []byte
}

func (p *parcel) encode() (err error) {
	if p.encoded == nil {
		p.encoded, err = proto.Marshal(&eventv1.WatchRunResponse{Events: []*eventv1.Event{p.Event}})
	}
	return err
}

// outbox holds events back until their watcher has nothing more to do at once, so that one which
// falls behind costs less for each event, and not more.
type outbox struct {
	out   func(encoded []byte) error
	ready [][]byte
	size  int
}

func (o *outbox) send(p parcel) error {
	if err := p.encode(); err != nil {
		return err
	}
	if o.ready, o.size = append(o.ready, p.encoded), o.size+len(p.encoded); o.size < batchBytes {
		return nil
	}
	return o.flush()
}

// buffers are shared, since a watcher needs one only while it sends.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// flush sends one response: encoded messages merge when they are joined.
func (o *outbox) flush() error {
	if len(o.ready) == 0 {
		return nil
	}
	joined, _ := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(joined)
	joined.Reset()
	for _, encoded := range o.ready {
		joined.Write(encoded)
	}
	clear(o.ready)
	o.ready, o.size = o.ready[:0], 0
	return o.out(joined.Bytes())
}
