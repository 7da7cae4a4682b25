package hosted

import (
	"bytes"
	"cmp"
	"io"
	"sync"
)

// longestTrailer bounds what follows the token.
const longestTrailer = 64

// output passes one of a command's streams on up to its trailer: the byte 1, a token and a line.
// It never fails, so that the vendor's stream lasts until the command has been dealt with.
type output struct {
	opening []byte
	fail    func(error)
	// complete is closed once trailer has the line.
	complete chan struct{}
	trailer  string

	mu sync.Mutex
	to io.Writer
	// held may be the start of the trailer.
	held []byte
}

func newOutput(to io.Writer, token string, fail func(error)) *output {
	return &output{opening: []byte("\x01" + token), fail: fail, complete: make(chan struct{}), to: cmp.Or(to, io.Discard)}
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.completed() {
		return len(data), nil
	}
	o.held = append(o.held, data...)
	all := o.held
	own, rest, found := bytes.Cut(all, o.opening)
	if last := bytes.LastIndexByte(all, o.opening[0]); !found && last >= 0 && bytes.HasPrefix(o.opening, all[last:]) {
		own = all[:last]
	}
	if len(own) > 0 {
		if _, err := o.to.Write(own); err != nil {
			o.to = io.Discard
			o.fail(err)
		}
	}
	if line, _, ended := bytes.Cut(rest, []byte("\n")); ended || len(line) > longestTrailer {
		o.trailer = string(line)
		close(o.complete)
	}
	o.held = append(o.held[:0], all[len(own):]...)
	return len(data), nil
}

func (o *output) completed() bool {
	select {
	case <-o.complete:
		return true
	default:
		return false
	}
}

// detach returns once the command's writer is no longer in use.
func (o *output) detach() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.to = io.Discard
}
