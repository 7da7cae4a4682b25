package modelport

import (
	"io"
	"net/http"

	"golang.org/x/sync/semaphore"
)

const (
	// callWeight is what a call counts for besides its body. It bounds the number of small calls.
	callWeight = 128 << 10
	// shares is how many commands it takes to fill the room.
	shares = 8
)

// room bounds the bytes of the calls that are in flight from all sandboxes together.
type room struct {
	free *semaphore.Weighted
	// largest is the size of the largest body, and share is the most that one command can hold.
	largest, share int64
}

func newRoom(largest int64) *room {
	share := largest + mostCalls*callWeight
	return &room{semaphore.NewWeighted(shares * share), largest, share}
}

// share is one command's part of the room.
type share struct {
	room *room
	free *semaphore.Weighted
}

func (r *room) newShare() share {
	return share{r, semaphore.NewWeighted(r.share)}
}

// admit waits until there is room for a request, and returns the body to read in place of its own.
func (s share) admit(r *http.Request) (*admitted, error) {
	size := r.ContentLength
	if size < 0 {
		size = s.room.largest
	} else if size > s.room.largest {
		// It will be refused unread.
		size = 0
	}
	if err := s.free.Acquire(r.Context(), size+callWeight); err != nil {
		return nil, err
	}
	if err := s.room.free.Acquire(r.Context(), size+callWeight); err != nil {
		s.free.Release(size + callWeight)
		return nil, err
	}
	return &admitted{ReadCloser: r.Body, share: s, held: size + callWeight, unread: size}, nil
}

// admitted is a body that holds room until it leaves.
type admitted struct {
	io.ReadCloser
	share share
	// unread is the part of held that no bytes have filled.
	held, unread int64
}

// Read gives back what a body of unknown length turns out not to need.
func (a *admitted) Read(buffer []byte) (int, error) {
	n, err := a.ReadCloser.Read(buffer)
	a.unread = max(a.unread-int64(n), 0)
	if err == io.EOF {
		a.release(a.unread)
		a.unread = 0
	}
	return n, err
}

func (a *admitted) leave() {
	a.release(a.held)
}

func (a *admitted) release(size int64) {
	a.held -= size
	a.share.room.free.Release(size)
	a.share.free.Release(size)
}
